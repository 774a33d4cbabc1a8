//! Files with words changed at random.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::exercise::{EDIT_BYTES, FIXTURES, use_damaged};
use crate::process::{alone, fork, succeed};
use crate::{scratch, sized};

const PATIENCE_SECONDS: u32 = 30;
const HEAP_BYTES: u64 = 1 << 30;

#[test]
fn a_damaged_file_gives_errors_and_never_a_crash_or_a_hang() {
    alone(|| {
        let (_directory, store) = scratch();
        for choice in 0..FIXTURES.len() as u8 {
            let errors = use_damaged(&store, &[0x80 | choice]);
            assert!(errors.is_empty(), "{errors:?}");
        }
        let last_input = store.path().join("input");
        let mut worker = fork(|_| {
            let limit = libc::rlimit {
                rlim_cur: HEAP_BYTES,
                rlim_max: HEAP_BYTES,
            };
            // SAFETY: `limit` outlives the call.
            succeed(unsafe { libc::setrlimit(libc::RLIMIT_DATA, &raw const limit) });
            // A failed bounds check is a panic that the library turns into an error.
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(|_| ()));
            let (rounds, mut refused) = (sized(1000, 30_000), 0);
            for seed in 0..rounds {
                let mut random = StdRng::seed_from_u64(seed);
                let mut input = vec![0; 1 + EDIT_BYTES * random.random_range(1..12)];
                random.fill(&mut input[..]);
                std::fs::write(&last_input, format!("{input:?}")).unwrap();
                // SAFETY: It only sets a timer.
                unsafe { libc::alarm(PATIENCE_SECONDS) };
                refused += u64::from(!use_damaged(&store, &input).is_empty());
            }
            std::panic::set_hook(report);
            println!("{refused} of {rounds} files gave an error");
            assert!(refused > rounds / 4);
        });
        let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| worker.wait()));
        assert!(
            ended.is_ok(),
            "the last input: {}",
            std::fs::read_to_string(last_input).unwrap()
        );
    });
}
