//! How the hosts find each other. Each dials those before it in the list, and is dialled by those
//! after it.
//!
//! Timely's own meeting takes any caller for a host, and keeps a socket whose process has since
//! died. Hosts that start again at different moments would then bring each other down for ever.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::ops::Range;
use std::thread;
use std::time::Duration;

use super::Watcher;
use super::link::{LONGEST_SILENCE, read_number};

/// Hosts exchange rows as they lie in memory, so they must run the same release.
const RELEASE: &str = concat!("ticktable cluster 1, release ", env!("CARGO_PKG_VERSION"));
const PAUSE: Duration = Duration::from_millis(100);
const GREETING_TIMEOUT: Duration = Duration::from_secs(2);
/// Says that its sender has a socket to every other host.
const READY: [u8; 1] = [1];

/// Waits for as long as it takes, and gives a socket for each host but this one.
pub(super) fn meet(
    hosts: &[String],
    this_host: usize,
    watcher: &dyn Watcher,
) -> Vec<Option<TcpStream>> {
    let mut meeting = Meeting {
        hosts,
        this_host,
        greeting: format!("{RELEASE}, hosts {hosts:?}"),
        guests: hosts.iter().map(|_| None).collect(),
        trouble: None,
    };
    let listener = loop {
        match listen(&hosts[this_host]) {
            Ok(listener) => break listener,
            Err(error) => watcher.wait(&format!("cannot listen on {}: {error}", hosts[this_host])),
        }
        thread::sleep(PAUSE);
    };
    loop {
        meeting.gather(&listener);
        let absent: Vec<_> = meeting.absent().map(|host| &*hosts[host]).collect();
        if !absent.is_empty() {
            let trouble = meeting.trouble.as_ref().map(|it| format!("; {it}"));
            let (absent, trouble) = (absent.join(", "), trouble.unwrap_or_default());
            watcher.wait(&format!("waiting for {absent}{trouble}"));
        } else if let Ok(sockets) = meeting.confirm() {
            return sockets;
        }
        thread::sleep(PAUSE);
    }
}

fn listen(address: &str) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

struct Meeting<'a> {
    hosts: &'a [String],
    this_host: usize,
    greeting: String,
    guests: Vec<Option<Guest>>,
    /// The last failure that waiting will not mend.
    trouble: Option<String>,
}

struct Guest {
    socket: TcpStream,
    is_ready: bool,
}

impl Meeting<'_> {
    fn absent(&self) -> impl Iterator<Item = usize> {
        (0..self.hosts.len()).filter(|&host| host != self.this_host && self.guests[host].is_none())
    }

    fn gather(&mut self, listener: &TcpListener) {
        // Whoever is not a host is hung up on.
        while let Ok((socket, _)) = listener.accept() {
            _ = self.admit(socket, self.this_host + 1..self.hosts.len());
        }
        let earlier: Vec<_> = self.absent().filter(|&it| it < self.this_host).collect();
        earlier.into_iter().for_each(|host| self.dial(host));
        for guest in &mut self.guests {
            guest.take_if(|guest| !guest.is_there());
        }
    }

    fn dial(&mut self, host: usize) {
        match self.hosts[host].to_socket_addrs() {
            Ok(mut addresses) => {
                let connect = |it| TcpStream::connect_timeout(&it, GREETING_TIMEOUT).ok();
                if let Some(socket) = addresses.find_map(connect) {
                    _ = self.admit(socket, host..host + 1);
                }
            }
            Err(error) => self.trouble = Some(format!("{}: {error}", self.hosts[host])),
        }
    }

    /// Each end sends its place in the list, the length of its greeting, and the greeting.
    fn admit(&mut self, mut socket: TcpStream, expected: Range<usize>) -> io::Result<()> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(GREETING_TIMEOUT))?;
        let [place, len] = [self.this_host, self.greeting.len()].map(|it| it as u32);
        let ours = self.greeting.as_bytes();
        socket.write_all(&[&place.to_le_bytes(), &len.to_le_bytes(), ours].concat())?;

        let (host, len) = (read_number(&mut socket)?, read_number(&mut socket)?);
        let mut theirs = vec![0; len.min(ours.len())];
        socket.read_exact(&mut theirs)?;
        if len != ours.len() || theirs != ours || !expected.contains(&host) {
            let caller = socket.peer_addr()?.ip();
            self.trouble = Some(format!("{caller} has another release or list of hosts"));
            return Ok(());
        }
        socket.set_nonblocking(true)?;
        let is_ready = false;
        self.guests[host] = Some(Guest { socket, is_ready });
        Ok(())
    }

    /// Waits until all are ready. Whatever comes of it, the meeting has no guests afterwards.
    fn confirm(&mut self) -> io::Result<Vec<Option<TcpStream>>> {
        let mut guests: Vec<_> = self.guests.iter_mut().map(Option::take).collect();
        for Guest { socket, .. } in guests.iter_mut().flatten() {
            socket.set_nonblocking(false)?;
            socket.set_read_timeout(Some(LONGEST_SILENCE))?;
            socket.write_all(&READY)?;
        }
        for guest in guests.iter_mut().flatten().filter(|it| !it.is_ready) {
            guest.socket.read_exact(&mut [0])?;
        }
        Ok(guests.into_iter().map(|it| Some(it?.socket)).collect())
    }
}

impl Guest {
    /// Until we are ready it sends one byte at most, so no end of the stream hides behind others.
    fn is_there(&mut self) -> bool {
        loop {
            match self.socket.read(&mut [0]) {
                Ok(0) => return false,
                Ok(_) => self.is_ready = true,
                Err(error) => return error.kind() == ErrorKind::WouldBlock,
            }
        }
    }
}
