//! Every limit of a statement. One past a limit is refused with an error that names it.

use std::time::Duration;

/// Bytes in the text of a statement, or of several that come together.
pub const STATEMENT_BYTES: usize = 4 << 20;
/// Levels of parentheses and subqueries.
pub const NESTING: usize = 64;
/// Operators and keywords in one chain, such as `a OR b OR ...`. Items of a list count apart.
pub const DEPTH: usize = 1000;
/// Mentions of tables in one statement.
pub const RELATIONS: usize = 256;
/// Operators in a plan, with each use of a common table expression written out.
pub const PLAN_NODES: usize = 10_000;
/// Parameters of one statement.
pub const PARAMETERS: usize = 65_535;
/// How long a write waits for other writers.
pub const WRITE_WAIT: Duration = Duration::from_secs(30);
/// The stack that a thread needs to plan a statement within these limits.
pub const STACK_BYTES: usize = 64 << 20;
