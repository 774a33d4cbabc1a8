//! Work on several threads, with the results in order.

use std::sync::{Mutex, mpsc};
use std::thread;

use crate::error::Result;
use crate::limits::THREADS;

/// Gives `consume` the result of `work` for each item, while a few more are in the making.
///
/// The thread that takes an item also works on it, so its bytes are still in that core's cache.
pub fn map_in_order<T, U: Send, R>(
    items: impl Iterator<Item = Result<T>> + Send,
    work: impl Fn(T) -> Result<U> + Sync,
    consume: impl FnOnce(&mut dyn Iterator<Item = Result<U>>) -> R,
) -> R {
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(THREADS));
    let (items, work) = (&Mutex::new(items.fuse()), &work);
    thread::scope(|scope| {
        let (queue, promises) = mpsc::sync_channel(2 * threads);
        for queue in vec![queue; threads] {
            scope.spawn(move || {
                loop {
                    let (keep, promise) = mpsc::sync_channel(1);
                    let mut items = items.lock().ok()?;
                    let item = items.next()?;
                    queue.send(promise).ok()?;
                    drop(items);
                    if keep.send(item.and_then(work)).is_err() {
                        return Some(());
                    }
                }
            });
        }
        // A promise is broken only by a panic, which the scope passes on.
        consume(&mut promises.into_iter().map_while(|it| it.recv().ok()))
    })
}
