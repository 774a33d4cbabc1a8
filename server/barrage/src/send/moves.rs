//! Which modified rows have kept their place. The others must be removed and added.

use crate::wire::row_set::RowSet;

/// `moves` are the old and new positions of the modified rows, by new position. The result says
/// for each whether it stays, and as many stay as can.
pub(super) fn stayers(moves: &[(u64, u64)], removed: &RowSet, added: &RowSet) -> Vec<bool> {
    if removed.is_empty() && added.is_empty() && moves.iter().all(|(from, to)| from == to) {
        return vec![true; moves.len()];
    }
    let gone = removed.with(moves.iter().map(|it| it.0));
    let come = added.with(moves.iter().map(|it| it.1));
    let (gone_before, come_before) = (gone.ranks(), come.ranks());

    // Of those that lie between the same untouched rows as before, the longest run in order.
    let (mut best_ends, mut previous) = (Vec::<usize>::new(), vec![None; moves.len()]);
    for (index, &(from, to)) in moves.iter().enumerate() {
        if from - gone_before(from) == to - come_before(to) {
            let len = best_ends.partition_point(|&end| moves[end].0 < from);
            previous[index] = best_ends[..len].last().copied();
            match best_ends.get_mut(len) {
                Some(end) => *end = index,
                None => best_ends.push(index),
            }
        }
    }
    let mut stays = vec![false; moves.len()];
    for index in std::iter::successors(best_ends.last().copied(), |&index| previous[index]) {
        stays[index] = true;
    }
    stays
}
