//! From text to statements, within the limits.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Query, Statement, Value, ValueWithSpan, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::error::{Result, refuse};
use crate::limits::{DEPTH, NESTING, STATEMENT_BYTES};

/// The statements of a text in PostgreSQL's dialect.
pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    if sql.len() > STATEMENT_BYTES {
        let bytes = sql.len();
        refuse!(
            TooLarge,
            "the statement has {bytes} bytes, and the limit is {STATEMENT_BYTES}"
        );
    }
    let dialect = PostgreSqlDialect {};
    let tokens = Tokenizer::new(&dialect, sql).tokenize_with_location();
    let tokens = tokens.map_err(ParserError::from)?;
    require_shallow(&tokens)?;
    // One level of subquery takes several of the parser's.
    let parser = Parser::new(&dialect).with_recursion_limit(4 * NESTING);
    Ok(parser
        .with_tokens_with_locations(tokens)
        .parse_statements()?)
}

pub(crate) fn parse_one(sql: &str) -> Result<Statement> {
    match <[Statement; 1]>::try_from(parse(sql)?) {
        Ok([statement]) => Ok(statement),
        Err(all) => refuse!(Syntax, "expected one statement, not {}", all.len()),
    }
}

/// What lies between a pair of brackets.
#[derive(Default)]
struct Group {
    /// Operators and keywords since the last comma.
    chain: usize,
    /// The depth of the deepest group since the last comma.
    inner: usize,
    /// The depth of the deepest item before it.
    earlier: usize,
    /// These chain across commas.
    set_operators: usize,
}

impl Group {
    fn depth(&self) -> usize {
        self.earlier.max(self.chain + self.inner) + self.set_operators
    }
}

/// The parser builds a chain of operators in a loop, but whatever walks or drops that tree
/// recurses. So its depth is bounded before there is one.
fn require_shallow(tokens: &[TokenWithSpan]) -> Result<()> {
    let (mut outer, mut group) = (Vec::new(), Group::default());
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                group.chain += usize::from(token.token == Token::LBracket);
                outer.push(std::mem::take(&mut group));
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let depth = group.depth() + 1;
                group = outer.pop().unwrap_or_default();
                group.inner = group.inner.max(depth);
            }
            Token::Comma => {
                group.earlier = group.earlier.max(group.chain + group.inner);
                (group.chain, group.inner) = (0, 0);
            }
            Token::SemiColon if outer.is_empty() => group = Group::default(),
            Token::Word(word) => match word.keyword {
                Keyword::NoKeyword => {}
                Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS => {
                    group.set_operators += 1;
                }
                _ => group.chain += 1,
            },
            Token::Whitespace(_)
            | Token::Number(..)
            | Token::SingleQuotedString(_)
            | Token::Placeholder(_) => {}
            _ => group.chain += 1,
        }
        if outer.len() > NESTING {
            return Err(ParserError::RecursionLimitExceeded.into());
        }
        if group.depth() > DEPTH {
            refuse!(
                TooLarge,
                "the statement chains more operators than the limit of {DEPTH}; use IN or VALUES \
                 for a long list"
            );
        }
    }
    Ok(())
}

/// A text that parses to this query.
pub(crate) fn text_of(query: &Query) -> Result<String> {
    /// A plain string prints as if its quotes might be escaped already.
    struct Escape;

    impl VisitorMut for Escape {
        type Break = ();

        fn pre_visit_value(&mut self, literal: &mut ValueWithSpan) -> ControlFlow<()> {
            if let Value::SingleQuotedString(text) = &literal.value
                && (text.contains("''") || text.contains("\\'"))
            {
                literal.value = Value::EscapedStringLiteral(text.clone());
            }
            ControlFlow::Continue(())
        }
    }

    let mut query = Statement::Query(Box::new(query.clone()));
    _ = query.visit(&mut Escape);
    let text = query.to_string();
    if parse_one(&text).ok() != Some(query) {
        refuse!(
            Unsupported,
            "the query cannot be stored, as its text reads otherwise: {text}"
        );
    }
    Ok(text)
}
