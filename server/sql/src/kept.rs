//! Plans that are kept between runs. One that waits in an idle connection must not hold on to the
//! memory of a table that has been dropped.

use std::sync::{Arc, Mutex, Weak};

use crate::prepared::Planned;
use crate::tables::{is_dropped, lock};

type Slot = Mutex<Option<Arc<Planned>>>;

pub(crate) struct KeptPlan(Arc<Slot>);

impl KeptPlan {
    /// `None` once a table that it names has been found dropped.
    pub fn get(&self) -> Option<Arc<Planned>> {
        lock(&self.0).clone()
    }

    pub fn set(&self, planned: Arc<Planned>) {
        *lock(&self.0) = Some(planned);
    }
}

#[derive(Default)]
pub(crate) struct KeptPlans(Mutex<Vec<Weak<Slot>>>);

impl KeptPlans {
    pub fn keep(&self, planned: Planned) -> KeptPlan {
        let (slot, mut slots) = (Arc::new(Mutex::new(Some(Arc::new(planned)))), lock(&self.0));
        if slots.len() == slots.capacity() {
            slots.retain(|slot| slot.strong_count() > 0);
            let living = slots.len();
            slots.reserve(living);
        }
        slots.push(Arc::downgrade(&slot));
        KeptPlan(slot)
    }

    pub fn sweep(&self) {
        let slots: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        for slot in slots {
            lock(&slot).take_if(|planned| planned.tables.iter().any(|it| is_dropped(&it.table)));
        }
    }
}
