//! The one work queue: a few threads working through a list.

use std::sync::Mutex;
use std::thread;

/// The results are in the order of `items`. The calling thread is one of the `threads`.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<T> = items.into_iter().collect();
    let (helpers, waiting) = (
        1..threads.min(items.len()),
        Mutex::new(items.into_iter().enumerate()),
    );
    let next = || {
        waiting
            .lock()
            .expect("taking an item does not panic")
            .next()
    };
    let worker = || {
        std::iter::from_fn(next)
            .map(|(index, item)| (index, work(item)))
            .collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let helpers: Vec<_> = helpers.map(|_| scope.spawn(worker)).collect();
        let mut results = worker();
        for helper in helpers {
            results.extend(
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
