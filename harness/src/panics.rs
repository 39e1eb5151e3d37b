//! Turns a subject's panic into a value.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `body`, and gives the place and message of a panic in it.
///
/// The panic hook does not see such a panic: shrinking repeats it many times, and libFuzzer's hook
/// would abort before the case was shrunk. Whatever `body` was changing must be thrown away.
pub fn catch<T>(body: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let outer = panic::take_hook();
        panic::set_hook(Box::new(move |info| match CATCHING.get() {
            true => MESSAGE.set(info.to_string().replace('\n', " ")),
            false => outer(info),
        }));
    });
    let was_catching = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    CATCHING.set(was_catching);
    result.map_err(|_| MESSAGE.take())
}
