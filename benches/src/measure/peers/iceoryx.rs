//! An iceoryx2 node that keeps to the job's directory.

use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use iceoryx2::prelude::*;

use crate::Job;

pub fn node(job: &Job) -> Result<Node<ipc::Service>> {
    set_log_level(LogLevel::Error);
    let mut config = Config::default();
    let root = Path::new(job.directory.as_os_str().as_bytes())?;
    config.global.set_root_path(&root);
    // The runner removes whatever in /dev/shm starts with the directory's name.
    config.global.prefix = FileName::new(job.directory.file_name().unwrap_or_default().as_bytes())?;
    // One port at each end and no history. A full buffer makes the publisher wait.
    let defaults = &mut config.defaults.publish_subscribe;
    defaults.max_publishers = 1;
    defaults.max_subscribers = 1;
    defaults.publisher_history_size = 0;
    defaults.enable_safe_overflow = false;
    defaults.backpressure_strategy = BackpressureStrategy::RetryUntilDelivered;
    Ok(NodeBuilder::new()
        .config(&config)
        .signal_handling_mode(SignalHandlingMode::Disabled)
        .create()?)
}
