//! Peers of ticktable's SQL and live views.
