//! Splits an expression into the conditions that an item must each pass.

use std::ops::Range;

use jaq_core::load::lex::Tok;
use jaq_core::load::parse::BinaryOp;
use jaq_core::load::{Parser, span};

use super::syntax::{Term, Token};

/// The source of each condition. The tokens are known to parse.
pub fn split(source: &str, tokens: &[Token<'_>]) -> Vec<Range<usize>> {
    let extent = |tokens: &[Token<'_>]| {
        Some(span(source, tokens.first()?.0).start..span(source, tokens.last()?.0).end)
    };
    conditions(without_listing(tokens)).into_iter().filter_map(extent).collect()
}

/// Drops the `.items[] |` or `.[] |` with which a script turns gh's output into items.
fn without_listing<'t, 's>(tokens: &'t [Token<'s>]) -> &'t [Token<'s>] {
    let Some(pipe) = tokens.iter().position(|token| token.0 == "|") else { return tokens };
    let head = tokens[..pipe].iter().flat_map(|token| token.0.split_whitespace());
    match head.collect::<String>().trim_end_matches('?') {
        ".items[]" | ".items.[]" | ".[]" => &tokens[pipe + 1..],
        _ => tokens,
    }
}

fn conditions<'t, 's>(tokens: &'t [Token<'s>]) -> Vec<&'t [Token<'s>]> {
    let both = |left, right| [conditions(left), conditions(right)].concat();
    match tokens {
        [group] => match inside(group).map(conditions) {
            Some(several) if several.len() > 1 => several,
            _ => vec![tokens],
        },
        [select, group] if select.0 == "select" => {
            argument(group).map_or_else(|| vec![tokens], conditions)
        }
        // Nothing binds more loosely than `|`, and `select` hands on the item unchanged.
        [select, group, pipe, rest @ ..]
            if select.0 == "select" && pipe.0 == "|" && argument(group).is_some() =>
        {
            both(&tokens[..2], rest)
        }
        _ => match top_level_and(tokens) {
            Some(and) => both(&tokens[..and], &tokens[and + 1..]),
            None => vec![tokens],
        },
    }
}

/// The first `and` of a conjunction. One inside `if … end` has no whole term before it.
fn top_level_and(tokens: &[Token<'_>]) -> Option<usize> {
    let Term::BinOp(_, BinaryOp::And, _) = term(tokens)? else { return None };
    (0..tokens.len()).find(|&at| tokens[at].0 == "and" && term(&tokens[..at]).is_some())
}

fn term<'s>(tokens: &[Token<'s>]) -> Option<Term<'s>> {
    Parser::new(tokens).parse(Parser::term).ok()
}

/// The tokens between a pair of parentheses.
fn inside<'t, 's>(group: &'t Token<'s>) -> Option<&'t [Token<'s>]> {
    match &group.1 {
        Tok::Block(tokens) if group.0.starts_with('(') => Some(tokens.split_last()?.1),
        _ => None,
    }
}

/// A call's only argument.
fn argument<'t, 's>(group: &'t Token<'s>) -> Option<&'t [Token<'s>]> {
    inside(group).filter(|tokens| term(tokens).is_some())
}
