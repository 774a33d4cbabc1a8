//! GROUP BY, DISTINCT, and the one value of a scalar subquery.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment};
use datafusion::logical_expr::{Aggregate as Grouping, Case, Expr, LogicalPlan, lit};

use super::lower::{Lowered, Lowering, Wanted, read_by};
use super::relation::{Relation, column, schema_of};
use super::top::sort_options;
use crate::codec::{Codec, Role};
use crate::error::{Result, unsupported};
use crate::node::Node;
use crate::operator::{Aggregate, Function, Reduction, Step};

/// An aggregate whose arguments are still expressions. A row counts unless the first is null.
struct Call {
    name: String,
    kind: Kind,
    arguments: Vec<Expr>,
    distinct: bool,
    result: DataType,
}

enum Kind {
    Count,
    Sum {
        mean: bool,
    },
    /// With the roles of the last arguments.
    Least(Vec<Role>),
}

impl<'a> Lowering<'a> {
    pub fn aggregate(&self, grouping: &Grouping, wanted: &Wanted) -> Result<Lowered<'a>> {
        let Grouping {
            input,
            group_expr,
            aggr_expr,
            schema,
            ..
        } = grouping;
        if group_expr
            .iter()
            .any(|expr| matches!(expr, Expr::GroupingSet(_)))
        {
            return unsupported("GROUPING SETS, ROLLUP or CUBE");
        }
        let width = group_expr.len();
        let given: Wanted = (0..width).chain(wanted.iter().copied()).collect();
        let used = || given.range(width..).map(|at| &aggr_expr[at - width]);
        let mut input = self.lower(
            input,
            &read_by(input.schema(), group_expr.iter().chain(used())),
        )?;
        let key = self.bind(&mut input, group_expr)?;
        let mut calls = Vec::new();
        for (expr, &at) in self
            .bind(&mut input, used())?
            .into_iter()
            .zip(given.range(width..))
        {
            let Expr::AggregateFunction(function) = expr else {
                return unsupported(format!("{} as an aggregate", schema.field(at).name()));
            };
            calls.push(Call::new(function, schema.field(at).data_type().clone())?);
        }
        let rows = input.rows.reduce(&key, calls, key.is_empty())?;
        let fields = rows.fields.clone();
        Ok(Lowered::new(rows, schema, &given, &fields))
    }

    /// One row with one column, which is null while the subquery has no rows.
    pub fn scalar(&self, subquery: &LogicalPlan) -> Result<Relation<'a>> {
        let first = Wanted::from([0]);
        let input = self.lower(subquery, &first)?;
        let value = input.fields(&first).remove(0);
        let call = |kind, arguments, result| Call {
            name: "a scalar subquery".into(),
            kind,
            arguments,
            distinct: false,
            result,
        };
        let calls = vec![
            call(
                Kind::Least(vec![Role::Value]),
                vec![column(&value)],
                value.data_type().clone(),
            ),
            call(Kind::Count, vec![lit(true)], DataType::Int64),
        ];
        let rows = input.rows.reduce(&[], calls, true)?;
        let several = rows.compile(&column(&rows.fields[1]).gt(lit(1i64)))?;
        let step = Step::Forbid(several, "a scalar subquery gives more than one row");
        rows.then(step, rows.fields.clone())
            .select(&rows.fields[..1])
    }
}

impl Call {
    fn new(function: AggregateFunction, result: DataType) -> Result<Self> {
        let (name, params) = (function.func.name().to_owned(), function.params);
        let value = match &params.args[..] {
            [] if name == "count" => lit(true),
            [value] => value.clone(),
            _ => return unsupported(format!("{name}() with {} arguments", params.args.len())),
        };
        let least = |descending| {
            let nulls_first = false;
            Kind::Least(vec![Role::Compared(SortOptions {
                descending,
                nulls_first,
            })])
        };
        let mut arguments = vec![value];
        let kind = match name.as_str() {
            "count" => Kind::Count,
            "sum" | "avg" => Kind::Sum {
                mean: name == "avg",
            },
            "min" | "bool_and" => least(false),
            "max" | "bool_or" => least(true),
            "first_value" | "last_value" if params.order_by.is_empty() => {
                return unsupported(format!("{name}() without ORDER BY"));
            }
            "first_value" | "last_value" => {
                let counts = match params.null_treatment {
                    Some(NullTreatment::IgnoreNulls) => arguments[0].clone(),
                    _ => lit(true),
                };
                let order = params.order_by.iter().map(|sort| sort.expr.clone());
                arguments.splice(..0, [counts].into_iter().chain(order));
                let options = params.order_by.iter().map(sort_options);
                let options =
                    options.map(|first| if name == "last_value" { !first } else { first });
                Kind::Least(options.map(Role::Compared).chain([Role::Value]).collect())
            }
            _ => return unsupported(format!("the aggregate {name}()")),
        };
        if let Some(filter) = params.filter {
            // So a row that the filter leaves out neither counts nor raises an error.
            let guard = |value| {
                Expr::Case(Case::new(
                    None,
                    vec![(filter.clone(), Box::new(value))],
                    None,
                ))
            };
            arguments = arguments.into_iter().map(guard).collect();
        }
        let distinct = params.distinct && !matches!(kind, Kind::Least(_));
        Ok(Self {
            name,
            kind,
            arguments,
            distinct,
            result,
        })
    }

    /// `arguments` are the places of ours among `fields`.
    fn aggregate(self, arguments: Vec<usize>, fields: &[FieldRef]) -> Result<Aggregate> {
        let fields: Vec<_> = arguments.iter().map(|&at| fields[at].clone()).collect();
        let (argument, result) = (fields[0].data_type(), self.result);
        let function = match self.kind {
            Kind::Count => Function::Count,
            Kind::Sum { mean } => Function::Sum {
                argument: argument.clone(),
                result,
                mean,
            },
            Kind::Least(roles) => Function::Least(Arc::new(Codec::new(
                &fields[fields.len() - roles.len()..],
                roles,
            )?)),
        };
        let distinct = self
            .distinct
            .then(|| Codec::keys(&fields).map(Arc::new))
            .transpose()?;
        let aggregate = Aggregate {
            function,
            arguments,
            distinct,
        };
        if !aggregate.is_supported() {
            return unsupported(format!("{}() of {argument}", self.name));
        }
        Ok(aggregate)
    }
}

impl Relation<'_> {
    pub fn distinct(&self, exprs: &[Expr]) -> Result<Self> {
        self.reduce(exprs, Vec::new(), false)
    }

    /// Gives the key's columns and one for each call. With `never_empty` there is no key, and the
    /// one group has its row even while the input has none.
    fn reduce(&self, key: &[Expr], calls: Vec<Call>, never_empty: bool) -> Result<Self> {
        let mut exprs = key.to_vec();
        let mut place = |expr: &Expr| {
            exprs
                .iter()
                .position(|known| known == expr)
                .unwrap_or_else(|| {
                    exprs.push(expr.clone());
                    exprs.len() - 1
                })
        };
        let places: Vec<Vec<_>> = calls
            .iter()
            .map(|call| call.arguments.iter().map(&mut place).collect())
            .collect();
        let mut input = self.project(&exprs)?;
        if never_empty {
            // A row of nulls keeps the group in being, and no aggregate counts it.
            let parts = [input.clone(), Self::blank(self.context, 1)?];
            input = Self::union(self.context, &parts, &input.fields)?;
        }

        let mut fields = input.fields[..key.len()].to_vec();
        fields.extend(
            calls
                .iter()
                .map(|call| self.context.new_column(call.result.clone())),
        );
        let aggregates = calls.into_iter().zip(places);
        let reduction = Reduction {
            key: Codec::keys(&fields[..key.len()])?,
            aggregates: (aggregates.map(|(call, places)| call.aggregate(places, &input.fields)))
                .collect::<Result<_>>()?,
            schema: schema_of(&fields),
        };
        let node = Node::Reduce(input.exchange(key.len())?, Arc::new(reduction));
        Ok(Self::new(self.context, node, fields))
    }
}
