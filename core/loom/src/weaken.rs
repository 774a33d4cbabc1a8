//! Shows that the models can fail, by weakening each ordering of the protocols in turn.
//!
//! An acquire or release becomes relaxed, or no fence at all. A sequentially consistent fence
//! becomes acquire-release. Each trial is a process of its own, since loom may abort on a failure.

use std::cell::RefCell;
use std::panic::Location;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

/// Names the line to weaken, such as `head.rs:31`.
const VARIABLE: &str = "TICKTABLE_WEAKEN";
/// Opens the comment above an ordering that stays although every model passes without it.
const EXCUSE: &str = "// No model needs";
const ORDERINGS: [&str; 4] = ["Acquire", "Release", "AcqRel", "SeqCst"];

/// Whether the caller's ordering is the one on trial. In a trial it also reports each caller once.
#[track_caller]
pub fn is_weakened() -> bool {
    static TARGET: LazyLock<Option<String>> = LazyLock::new(|| std::env::var(VARIABLE).ok());
    thread_local! {
        static VERDICTS: RefCell<Vec<(&'static Location<'static>, bool)>> = RefCell::default();
    }
    let (caller, Some(target)) = (Location::caller(), &*TARGET) else {
        return false;
    };
    VERDICTS.with_borrow_mut(|verdicts| {
        if let Some((_, verdict)) = verdicts.iter().find(|it| std::ptr::eq(it.0, caller)) {
            return *verdict;
        }
        let file = caller.file().rsplit("protocol/").next().unwrap_or_default();
        let site = format!("{file}:{}", caller.line());
        println!("<{site}>");
        verdicts.push((caller, site == *target));
        site == *target
    })
}

struct Site {
    name: String,
    is_excused: bool,
}

/// Read from the source, so that an ordering that no model runs is noticed too.
fn sites() -> Vec<Site> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../src/protocol");
    let mut paths: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path())
        .collect();
    paths.sort();
    let mut sites = Vec::new();
    for path in paths {
        let mut is_excused = false;
        for (number, line) in (1..).zip(std::fs::read_to_string(&path).unwrap().lines()) {
            let code = line.split("//").next().unwrap_or_default().trim();
            is_excused |= line.contains(EXCUSE);
            let name = format!("{}:{number}", path.file_name().unwrap().display());
            let words = code.split(|letter: char| !letter.is_alphanumeric());
            let orderings = words.filter(|word| ORDERINGS.contains(word)).count();
            if orderings > 0 && !code.contains("use ") {
                assert_eq!(orderings, 1, "{name}: give each ordering a line of its own");
                sites.push(Site { name, is_excused });
                is_excused = false;
            }
            is_excused &= !code.ends_with([';', '}']);
        }
    }
    sites
}

/// Whether this test program passed with `arguments`, and all that it printed.
fn run(arguments: &[&str], weakened: &str) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(arguments)
        .env(VARIABLE, weakened)
        .env("RUST_BACKTRACE", "0")
        .env_remove("TICKTABLE_LONG")
        .output()
        .unwrap();
    let text = [output.stdout, output.stderr].concat();
    (
        output.status.success(),
        String::from_utf8_lossy(&text).into(),
    )
}

fn trial(model: &str, weakened: &str) -> (bool, String) {
    run(&[model, "--exact", "--nocapture"], weakened)
}

fn in_parallel<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let (items, results) = (Mutex::new(items.into_iter()), Mutex::new(Vec::new()));
    let next = || items.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for result in std::iter::from_fn(next).map(&work) {
                    results.lock().unwrap().push(result);
                }
            });
        }
    });
    results.into_inner().unwrap()
}

/// Tries the models that run the site until one fails. An error is a fault of this check.
fn judge(site: &Site, models: &[&str]) -> Result<String, String> {
    let catch = models.iter().find_map(|model| {
        let (passed, text) = trial(model, &site.name);
        let mut lines = text
            .lines()
            .skip_while(|line| !line.contains("panicked at"));
        let cause = lines.nth(1).unwrap_or("a crash");
        (!passed).then(|| format!("caught by {model}: {cause:.60}"))
    });
    match (catch, site.is_excused) {
        _ if models.is_empty() => Err("no model runs it".into()),
        (Some(catch), false) => Ok(catch),
        (Some(catch), true) => Err(format!("its comment is out of date: {catch}")),
        (None, true) => Ok("not caught, and argued in its comment".into()),
        (None, false) => Err(format!("not caught, and lacks a comment `{EXCUSE} ...`")),
    }
}

#[test]
#[ignore = "takes a minute or two"]
fn each_ordering_is_needed_by_a_model_or_argued_in_a_comment() {
    let (_, list) = run(&["--list", "models::"], "");
    let names = list.lines().filter_map(|line| line.strip_suffix(": test"));
    let mut models = in_parallel(names.collect(), |model| {
        let started = Instant::now();
        let (passed, reported) = trial(model, "");
        assert!(passed, "{model} fails with nothing weakened:\n{reported}");
        (started.elapsed(), model, reported)
    });
    models.sort();

    let verdicts = in_parallel(sites(), |site| {
        let mark = format!("<{}>", site.name);
        let users = models.iter().filter(|it| it.2.contains(&mark));
        let verdict = judge(&site, &Vec::from_iter(users.map(|it| it.1)));
        let (Ok(text) | Err(text)) = &verdict;
        println!("{:15} {text}", site.name);
        verdict.is_err().then_some(site.name)
    });
    assert!(!verdicts.is_empty());
    let faults = Vec::from_iter(verdicts.into_iter().flatten());
    assert!(faults.is_empty(), "see the lines for {faults:?}");
}
