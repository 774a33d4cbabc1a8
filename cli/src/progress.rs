//! Progress on standard error, if that is a terminal. It is wiped when dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::text::printable;

const REDRAW: Duration = Duration::from_millis(100);

/// For work of unknown size.
pub fn spinner(label: &str) -> ProgressBar {
    start(
        ProgressBar::no_length(),
        label,
        "{spinner} {prefix}  {wide_msg}",
    )
}

pub fn bar(label: &str, total: u64) -> ProgressBar {
    let template = "{prefix} {bar:24} {percent:>3}%  {eta} left  {wide_msg}";
    start(ProgressBar::new(total), label, template)
}

fn start(bar: ProgressBar, label: &str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are well formed");
    let bar = bar
        .with_style(style)
        .with_prefix(printable(label))
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(REDRAW);
    }
    bar
}
