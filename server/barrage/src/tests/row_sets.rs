//! Row sets and shifts, against bytes that were worked out by hand.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::wire::shifts;
use crate::{Result, RowSet};

fn decode(mut bytes: &[u8]) -> Result<RowSet> {
    RowSet::decode(&mut bytes)
}

#[test]
fn every_command_and_width_is_read() {
    let bytes = [
        &[0x0c, 0][..],                  // 0
        &[0x09, 0x00, 0xff],             // to 256
        &[0x0a, 0, 0, 1, 0],             // + 65,536
        &[0x0b, 0, 0, 0, 0, 1, 0, 0, 0], // + 2^32
        &[0x1c, 2, 2, 0xfd],             // two bytes: + 2, to + 3
        &[0x11, 1, 0, 0x10, 0x27],       // one short: + 10,000
        &[0x20],
    ];
    let far = 256 + 65_536 + (1 << 32);
    let expected = [
        0..257,
        65_792..65_793,
        far..far + 1,
        far + 2..far + 6,
        far + 10_005..far + 10_006,
    ];
    assert_eq!(decode(&bytes.concat()).unwrap().ranges(), expected);
}

#[test]
fn a_set_survives_encoding() {
    let mut random = StdRng::seed_from_u64(4);
    for _ in 0..2000 {
        let (mut set, mut bytes, bits) =
            (RowSet::default(), Vec::new(), random.random_range(1..35));
        for _ in 0..random.random_range(0..30) {
            let start = set.hull().end + random.random_range(0..1 << bits);
            set.push(
                start..start + 1 + random.random_range(0..2) * random.random_range(0..1 << bits),
            );
        }
        set.encode(&mut bytes);
        assert_eq!(decode(&bytes).unwrap(), set);
    }
}

#[test]
fn a_malformed_set_is_refused() {
    let most = i64::MAX.to_le_bytes();
    for (bytes, cause) in [
        (vec![0x0c, 1], "cut short"),
        ([&[0x1b][..], &most, &[1, 1, 0x20]].concat(), "cut short"),
        (vec![0x0d, 1, 0x20], "unknown command"),
        (vec![0x0c, 0xff, 0x20], "no start"),
        (vec![0x1c, 3, 1, 0xff, 0xff, 0x20], "no start"),
        (vec![0x1c, 2, 1, 0, 0x20], "repeats a key"),
        ([&[0x0b][..], &most, &[0x0c, 1, 0x20]].concat(), "63 bits"),
        (
            [&[0x0c, 1, 0x0b][..], &i64::MIN.to_le_bytes(), &[0x20]].concat(),
            "63 bits",
        ),
    ] {
        let error = decode(&bytes).unwrap_err().to_string();
        assert!(error.contains(cause), "{bytes:?}: {error}");
    }
}

#[test]
fn malformed_shifts_are_refused() {
    let of = |keys: &[u64]| keys.iter().copied().collect::<RowSet>();
    for (sets, cause) in [
        ([of(&[1, 5]), of(&[2]), of(&[3, 9])], "differ in size"),
        ([of(&[5]), of(&[4]), of(&[9])], "backwards"),
        ([of(&[1, 5]), of(&[5, 6]), of(&[10, 20])], "overlaps"),
        ([of(&[1, 5]), of(&[3, 6]), of(&[10, 12])], "overlaps"),
        ([(); 3].map(|()| (0..1 << 39).into()), "claim to hold"),
    ] {
        let mut bytes = Vec::new();
        sets.iter().for_each(|set| set.encode(&mut bytes));
        let error = shifts::decode(&bytes).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
