//! Keeps the live views of a store up to date.
