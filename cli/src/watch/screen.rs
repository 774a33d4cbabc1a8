//! The terminal: taken over for the grid, and put back however the program ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{panic, thread};

use anyhow::{Context, Result};
use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, style};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::scroll::Movement;

pub enum Input {
    Move(Movement),
    Pause,
    Quit,
}

enum Message {
    Terminal(io::Result<Event>),
    Signal(i32),
}

pub struct Screen {
    /// Dropping it would panic if the terminal had hung up.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    messages: Receiver<Message>,
}

impl Screen {
    pub fn enter() -> Result<Self> {
        let mut signals = Signals::new([SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
        let (sender, messages) = mpsc::channel();
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?;
        let mut screen = Self {
            terminal: ManuallyDrop::new(terminal),
            messages,
        };
        // A panic's message would otherwise vanish with the alternate screen.
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        screen.take_over()?;
        let keys = sender.clone();
        thread::spawn(move || while keys.send(Message::Terminal(event::read())).is_ok() {});
        thread::spawn(move || {
            (signals.forever()).try_for_each(|signal| sender.send(Message::Signal(signal)))
        });
        Ok(screen)
    }

    fn take_over(&mut self) -> Result<()> {
        terminal::enable_raw_mode().context("cannot use the terminal")?;
        execute!(io::stdout(), EnterAlternateScreen)?;
        // This clears the screen, so that the next frame is drawn whole.
        let size = self.terminal.size()?;
        Ok(self
            .terminal
            .resize(Rect::new(0, 0, size.width, size.height))?)
    }

    /// Ends, stops or continues as the signal would have, with the terminal restored meanwhile.
    fn obey(&mut self, signal: i32) -> Result<()> {
        restore();
        emulate_default_handler(signal)?;
        self.take_over()
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Buffer) -> Result<()>) -> Result<()> {
        let mut drawn = Ok(());
        self.terminal
            .draw(|frame| drawn = draw(frame.buffer_mut()))?;
        drawn
    }

    /// Waits until the user does something, the window is resized, or `timeout` has passed.
    pub fn inputs(&mut self, timeout: Duration) -> Result<Vec<Input>> {
        let first = self.messages.recv_timeout(timeout).ok();
        let messages: Vec<_> = first.into_iter().chain(self.messages.try_iter()).collect();
        let mut inputs = Vec::new();
        for message in messages {
            match message {
                Message::Signal(signal) => self.obey(signal)?,
                Message::Terminal(event) => match event.context("cannot read the keyboard")? {
                    Event::Key(key) if is_control(key, 'z') => self.obey(SIGTSTP)?,
                    Event::Key(key) => inputs.extend(meaning(key)),
                    _ => {}
                },
            }
        }
        Ok(inputs)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

/// Failures are ignored, as they mean that the terminal is gone.
fn restore() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        let reset = style::SetAttribute(style::Attribute::Reset);
        let _ = execute!(io::stdout(), reset, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

fn is_control(key: KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && key.modifiers.contains(KeyModifiers::CONTROL)
}

fn meaning(key: KeyEvent) -> Option<Input> {
    use KeyCode::{Char, Down, End, Esc, Home, Left, PageDown, PageUp, Right, Up};
    Some(match key.code {
        _ if is_control(key, 'c') => Input::Quit,
        Char('q') | Esc => Input::Quit,
        Char('p') => Input::Pause,
        Char('k') | Up => Input::Move(Movement::Rows(-1)),
        Char('j') | Down => Input::Move(Movement::Rows(1)),
        Char('b') | PageUp => Input::Move(Movement::Pages(-1)),
        Char(' ') | PageDown => Input::Move(Movement::Pages(1)),
        Char('g') | Home => Input::Move(Movement::First),
        Char('G') | End => Input::Move(Movement::Last),
        Char('h') | Left => Input::Move(Movement::Columns(-1)),
        Char('l') | Right => Input::Move(Movement::Columns(1)),
        _ => return None,
    })
}
