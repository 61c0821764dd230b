//! Compiles a parsed term with jaq, and runs it within a budget.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jaq_core::load::{Arena, File, Loader};
use jaq_core::path::{Part, Path};
use jaq_core::{Compiler, Ctx, Filter, ValT, Vars};
use jaq_json::Val;
use jiff::Timestamp;

use super::budget::{self, Budget};
use super::library::{self, Jq, Run};
use super::syntax::{self, Def, Term};
use super::{SyntaxError, mistakes};

/// jaq takes a main program only as text, so the term goes in as a definition. No source can
/// spell that definition's name, so the term cannot call itself; `ENTRY` calls it from outside.
const BODY: &str = "!body";
const ENTRY: &str = "main";

pub struct Program(Filter<Jq>);

impl Program {
    pub fn compile<'s>(source: &'s str, mut term: Term<'s>) -> Result<Self, SyntaxError> {
        if let Some(name) = syntax::recursion(&mut term) {
            return Err(mistakes::recursion(source, name));
        }
        slice_null(&mut term);
        let definitions = library::definitions(&mut term);
        budget::meter(&mut term);

        let main = [define(BODY, term), define(ENTRY, Term::Call(BODY, Vec::new()))];
        let arena = Arena::default();
        let modules = Loader::new(definitions.into_iter().chain(main))
            .load(&arena, File { code: ENTRY, path: () })
            .map_err(|_| mistakes::undefined(source, None))?;
        let filter = Compiler::default().with_funs(library::natives()).compile(modules);
        filter.map(Self).map_err(|files| {
            mistakes::undefined(source, files.iter().flat_map(|(_, errors)| errors).next())
        })
    }

    pub fn test(&self, item: Val, now: Timestamp) -> Result<bool, String> {
        let budget = Budget::new();
        let decide = || {
            let run = Run { lut: &self.0.lut, budget: &budget, now };
            for output in self.0.id.run((Ctx::<Jq>::new(run, Vars::new([])), item)) {
                match output.map_err(jaq_core::Exn::get_err) {
                    Ok(value) if value.as_bool() => return Ok(true),
                    Ok(_) => {}
                    Err(Ok(error)) => return Err(mistakes::runtime(error)),
                    Err(Err(_)) => return Err("it broke out of the expression".to_owned()),
                }
            }
            Ok(false)
        };
        // jaq panics on a few inputs, such as a pattern whose groups match out of order.
        let answer = catch_unwind(AssertUnwindSafe(decide))
            .unwrap_or_else(|_| Err("jaq cannot evaluate it; write it another way".to_owned()));
        budget.overrun().map_or(answer, |overrun| Err(overrun.message()))
    }
}

fn define<'s>(name: &'s str, body: Term<'s>) -> Def<'s> {
    Def { name, args: Vec::new(), body }
}

/// Makes `.due[:4]` null when `.due` is, as in jq. Only a final slice with constant bounds can
/// be moved behind a test.
fn slice_null(term: &mut Term<'_>) {
    syntax::children(term).into_iter().for_each(slice_null);
    let Term::Path(_, path) = term else { return };
    let constant = |bound: &Term<'_>| match bound {
        Term::Neg(number) => matches!(**number, Term::Num(_)),
        other => matches!(other, Term::Num(_)),
    };
    let slice = path.0.pop_if(|(part, _)| match part {
        Part::Range(None, None) | Part::Index(_) => false,
        Part::Range(from, to) => from.iter().chain(to.iter()).all(constant),
    });
    let Some(slice) = slice else { return };
    let base = match std::mem::take(term) {
        Term::Path(base, path) if path.0.is_empty() => *base,
        longer => longer,
    };
    let sliced = Term::Path(Box::default(), Path(vec![slice]));
    let unless_null = Term::IfThenElse(vec![(Term::Id, sliced)], None);
    let pipe = jaq_core::load::parse::BinaryOp::Pipe(None);
    *term = Term::BinOp(base.into(), pipe, unless_null.into());
}
