//! Every kind of join from the inner one. A semi join is an inner join with something unique, the
//! rows with no match are all rows less those, and an outer join is the sum of the two.

use std::borrow::Cow;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{JoinType, NullEquality};
use datafusion::logical_expr::utils::{
    conjunction, find_valid_equijoin_key_pair, split_conjunction,
};
use datafusion::logical_expr::{BinaryExpr, Expr, Join, Operator, cast, lit};

use super::lower::{Lowered, Lowering, Wanted, read_by};
use super::relation::{Indexed, Relation, column};
use crate::error::{Result, unsupported};

struct Side<'a> {
    rows: Relation<'a>,
    key: Vec<Expr>,
    /// The fields that are read above the join.
    wanted: Vec<FieldRef>,
}

/// What must hold of a pair of rows, besides their keys being equal.
struct Condition {
    residual: Vec<Expr>,
    nulls_match: bool,
}

impl<'a> Lowering<'a> {
    pub fn join(&self, join: &Join, wanted: &Wanted) -> Result<Lowered<'a>> {
        if join.null_aware {
            return unsupported("this form of NOT IN");
        }
        let join = &*with_null_safe_keys(join)?;
        let widths = [&join.left, &join.right].map(|side| side.schema().fields().len());
        let shown = match join.join_type {
            JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full => widths,
            JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => [widths[0], 0],
            JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => [0, widths[1]],
        };
        let from_left: Wanted = wanted.range(..shown[0]).copied().collect();
        let from_right = wanted
            .range(shown[0]..shown[0] + shown[1])
            .map(|at| at - shown[0])
            .collect();
        let (left_key, right_key): (Vec<_>, Vec<_>) = join.on.iter().cloned().unzip();
        let read = read_by(join.left.schema(), left_key.iter().chain(&join.filter));
        let mut left = self.lower(&join.left, &(&read | &from_left))?;
        let read = read_by(join.right.schema(), right_key.iter().chain(&join.filter));
        let mut right = self.lower(&join.right, &(&read | &from_right))?;

        let left_key = self.bind(&mut left, &left_key)?;
        let right_key = (self
            .bind(&mut right, &right_key)?
            .into_iter()
            .zip(&left_key))
        .map(|(key, like)| same_type(&left.rows, like, &right.rows, key))
        .collect::<Result<_>>()?;
        let residual = join.filter.iter().flat_map(split_conjunction);
        let condition = Condition {
            residual: (residual.map(|expr| self.bind_in(&mut left, Some(&right), expr)))
                .collect::<Result<_>>()?,
            nulls_match: join.null_equality == NullEquality::NullEqualsNull,
        };
        let left = Side {
            wanted: left.fields(&from_left),
            rows: left.rows,
            key: left_key,
        };
        let right = Side {
            wanted: right.fields(&from_right),
            rows: right.rows,
            key: right_key,
        };

        let mut fields = [&left.wanted[..], &right.wanted].concat();
        let rows = match join.join_type {
            JoinType::Inner => condition.inner(&left, &right)?,
            JoinType::Left => condition.outer(&left, &right, false)?,
            JoinType::Right => condition.outer(&right, &left, false)?,
            JoinType::Full => condition.outer(&left, &right, true)?,
            JoinType::LeftSemi => condition.split(&left, &right)?.matched,
            JoinType::RightSemi => condition.split(&right, &left)?.matched,
            JoinType::LeftAnti => condition.split(&left, &right)?.unmatched()?,
            JoinType::RightAnti => condition.split(&right, &left)?.unmatched()?,
            JoinType::LeftMark => condition.split(&left, &right)?.marked(&mut fields)?,
            JoinType::RightMark => condition.split(&right, &left)?.marked(&mut fields)?,
        };
        Ok(Lowered::new(rows, &join.schema, wanted, &fields))
    }
}

/// A join with no `=` is keyed by its IS NOT DISTINCT FROM conditions, if it has any.
fn with_null_safe_keys(join: &Join) -> Result<Cow<'_, Join>> {
    let Some(filter) = join.filter.as_ref().filter(|_| join.on.is_empty()) else {
        return Ok(Cow::Borrowed(join));
    };
    let (mut on, mut rest) = (Vec::new(), Vec::new());
    for condition in split_conjunction(filter) {
        let pair = match condition {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::IsNotDistinctFrom,
                right,
            }) => {
                find_valid_equijoin_key_pair(left, right, join.left.schema(), join.right.schema())?
            }
            _ => None,
        };
        match pair {
            Some(pair) => on.push(pair),
            None => rest.push(condition.clone()),
        }
    }
    Ok(Cow::Owned(Join {
        on,
        filter: conjunction(rest),
        null_equality: NullEquality::NullEqualsNull,
        ..join.clone()
    }))
}

/// Keys are compared as bytes, so both sides must encode them alike.
pub(super) fn same_type(model: &Relation, like: &Expr, rows: &Relation, key: Expr) -> Result<Expr> {
    let data_type = model.type_of(like)?;
    Ok(if rows.type_of(&key)? == data_type {
        key
    } else {
        cast(key, data_type)
    })
}

/// The rows of one side, and those of them that have a match.
struct Split<'a> {
    all: Relation<'a>,
    matched: Relation<'a>,
}

impl<'a> Split<'a> {
    fn unmatched(&self) -> Result<Relation<'a>> {
        let parts = [self.all.clone(), self.matched.negate()];
        Relation::union(self.all.context, &parts, &self.all.fields)
    }

    /// Adds a column that says whether the row has a match, and appends its field.
    fn marked(&self, fields: &mut Vec<FieldRef>) -> Result<Relation<'a>> {
        let mark = self.all.context.new_column(DataType::Boolean);
        let unmatched = self.unmatched()?.with(&mark, lit(false))?;
        let (all, matched) = (
            unmatched.fields.clone(),
            self.matched.with(&mark, lit(true))?,
        );
        fields.push(mark);
        Relation::union(self.all.context, &[unmatched, matched], &all)
    }
}

impl Condition {
    /// Carries what is wanted, what the residual reads, and the key's columns if `with_key`.
    fn index<'a>(&self, side: &Side<'a>, with_key: bool) -> Result<Indexed<'a>> {
        let key = side.key.iter().filter(|_| with_key);
        let mut carried = side.rows.read_by(self.residual.iter().chain(key));
        carried.extend_from_slice(&side.wanted);
        side.rows.index(&side.key, &carried, self.nulls_match)
    }

    fn reads(&self, side: &Side) -> bool {
        !side.rows.read_by(&self.residual).is_empty()
    }

    fn inner<'a>(&self, left: &Side<'a>, right: &Side<'a>) -> Result<Relation<'a>> {
        self.index(left, false)?
            .join(&self.index(right, false)?)
            .filter(&self.residual)
    }

    fn outer<'a>(&self, kept: &Side<'a>, other: &Side<'a>, full: bool) -> Result<Relation<'a>> {
        let (first, second) = (self.index(kept, true)?, self.index(other, true)?);
        let pairs = first.join(&second).filter(&self.residual)?;
        let sides = [
            (kept, &first, other, &second),
            (other, &second, kept, &first),
        ];
        let mut parts = vec![pairs.clone()];
        for (side, index, opposite, opposite_index) in &sides[..1 + usize::from(full)] {
            let split = match self.reads(opposite) {
                true => self.split_by_pairs(side, index, &pairs)?,
                false => self.split_by_keys(index, &opposite_index.contents(), &opposite.key)?,
            };
            parts.push(split.unmatched()?);
        }
        let mut fields = pairs.fields;
        fields.retain(|field| kept.wanted.contains(field) || other.wanted.contains(field));
        Relation::union(kept.rows.context, &parts, &fields)
    }

    fn split<'a>(&self, side: &Side<'a>, other: &Side<'a>) -> Result<Split<'a>> {
        let index = self.index(side, self.reads(other))?;
        if !self.reads(other) {
            return self.split_by_keys(&index, &other.rows, &other.key);
        }
        let pairs = index
            .join(&self.index(other, false)?)
            .filter(&self.residual)?;
        self.split_by_pairs(side, &index, &pairs)
    }

    /// For when the other side matters only by its keys. One more row with a key that is there
    /// already then costs nothing.
    fn split_by_keys<'a>(
        &self,
        index: &Indexed<'a>,
        other: &Relation<'a>,
        other_key: &[Expr],
    ) -> Result<Split<'a>> {
        let keys = other.distinct(other_key)?;
        let key: Vec<_> = keys.fields.iter().map(column).collect();
        let matched = index.join(&keys.index(&key, &[], self.nulls_match)?);
        Ok(Split {
            all: index.contents(),
            matched: matched.filter(&self.residual)?,
        })
    }

    /// Whether a row has a match depends only on the columns that the condition reads, so the row
    /// is looked up by those among the pairs that do match.
    fn split_by_pairs<'a>(
        &self,
        side: &Side<'a>,
        index: &Indexed<'a>,
        pairs: &Relation<'a>,
    ) -> Result<Split<'a>> {
        let all = index.contents();
        let deciding = all.read_by(side.key.iter().chain(&self.residual));
        let deciding: Vec<_> = deciding.iter().map(column).collect();
        let by_deciding = all.index(&deciding, &all.fields, true)?;
        let exactly = Self {
            residual: Vec::new(),
            nulls_match: true,
        };
        let matched = exactly
            .split_by_keys(&by_deciding, pairs, &deciding)?
            .matched;
        Ok(Split { all, matched })
    }
}
