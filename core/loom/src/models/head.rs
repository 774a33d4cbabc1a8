use std::rc::Rc;

use super::current;
use crate::explore::{explore, explore_deaths, mortal, reach, spawn};
use crate::protocol::head::Head;

fn at_first_tick() -> Rc<Head> {
    let head = Rc::new(Head::default());
    head.publish(current(1, 0));
    head
}

#[test]
fn a_head_is_never_torn() {
    explore(2, &["oldest", "newest"], || {
        let head = at_first_tick();
        let reader = spawn(&head, Head::current);
        head.publish(current(2, 0));
        head.publish(current(3, 0));
        let seen = reader.join();
        assert_eq!(seen, current(seen.tick, 0));
        reach(["oldest", "between", "newest"][seen.tick as usize - 1]);
    });
}

#[test]
fn a_head_that_a_dead_writer_half_wrote_is_never_seen() {
    explore_deaths(1, &["lost", "published"], |steps| {
        let head = at_first_tick();
        let reader = spawn(&head, Head::current);
        mortal(steps, || head.publish(current(2, 7)));
        let left = head.current();
        reach(if left.tick == 1 { "lost" } else { "published" });
        let heirs = current(left.tick + 1, 8);
        head.publish(heirs);
        assert!([current(1, 0), left, heirs].contains(&reader.join()));
    });
}
