//! jq predicates over a mind's facts.
//!
//! jaq has no step limit, so only a subset is admitted in which no step can take more than one pass
//! over the facts or make them larger. Nothing that exits, loops or reads the environment is defined.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Term};
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::ops::Cmp;
use jaq_core::path::{Part, Path};
use jaq_core::{Compiler, Ctx, Vars, data};
use jaq_json::Val;
use serde::{Deserialize, Serialize};

use crate::mind::terms::Text;

const MOST_CHARS: usize = 500;
const MOST_STEPS: usize = 100;
const MOST_NESTING: usize = 12;

/// The functions that are written in jq. `_number` keeps arithmetic from repeating strings, joining
/// lists or growing integers, and `_known` keeps a missing fact from being less than everything.
const PRELUDE: &str = r#"
    def empty: {}[] as $x | .; def null: [][0]; def true: 0 == 0; def false: 0 != 0;
    def not: if . then false else true end;
    def select(f): if f then . else empty end;
    def map(f): [.[] | f];
    def any(g; f): first((g | select(f) | true), false); def any(f): any(.[]; f); def any: any(.);
    def all(g; f): any(g; f | not) | not; def all(f): all(.[]; f); def all: all(.);
    def _number: if . > true and . < "" then . + 0.0 else error_empty end;
    def _known: if . == null then error_empty else . end;
    def _or_false(f): try f catch false;
    def _exists(f): _or_false(f != null);
    def add: reduce (.[] | _number) as $x (0; . + $x);
    def min: sort[0]; def max: sort[-1]; def first: .[0]; def last: .[-1];
    def keys: keys_unsorted | sort;
    def inside($whole): . as $part | $whole | contains($part);
    def IN(f): . as $x | any(f; . == $x);
    def type: if . == null then "null" elif . <= true then "boolean" elif . < "" then "number"
        elif . < [] then "string" elif . < {} then "array" else "object" end;
"#;
const NATIVE: [&str; 10] = [
    "error_empty",
    "first",
    "length",
    "has",
    "contains",
    "sort",
    "keys_unsorted",
    "startswith",
    "endswith",
    "ascii_downcase",
];
const ALLOWED: &str = "paths, literals, comparisons, arithmetic on numbers, and, or, not, //, if, length, has, \
                       contains, inside, IN, startswith, endswith, ascii_downcase, type, keys, any, all, map, \
                       select, add, min, max, first and last";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predicate {
    text: Text,
    /// The facts that it reads, or `None` if it looks at them as a whole.
    pub reads: Option<Vec<Text>>,
    /// How many of its steps may each take a pass over the facts.
    pub cost: usize,
}

type Filter = jaq_core::Filter<data::JustLut<Val>>;

impl Predicate {
    /// Says what is wrong with it, if anything is.
    pub fn new(text: Text) -> Result<Self, String> {
        let (_, survey) = compile(&text)?;
        let cost = if survey.scans { survey.steps } else { 0 };
        Ok(Self { reads: survey.reads, cost, text })
    }

    pub fn text(&self) -> &Text {
        &self.text
    }

    /// Whether any of its outputs is true. An error is not.
    pub fn holds(&self, facts: &Val) -> bool {
        compile(&self.text).is_ok_and(|(filter, _)| {
            let context = Ctx::<data::JustLut<Val>>::new(&filter.lut, Vars::new([]));
            let mut outputs = filter.id.run((context, facts.clone())).map_while(Result::ok);
            outputs.any(|output| !matches!(output, Val::Null | Val::Bool(false)))
        })
    }
}

fn compile(text: &str) -> Result<(Filter, Survey), String> {
    static DEFS: std::sync::LazyLock<Vec<Def>> =
        std::sync::LazyLock::new(|| load::parse(PRELUDE, |parser| parser.defs()).unwrap_or_default());
    let opened = text.matches(['(', '[', '{']).count();
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(&byte))).saturating_sub(b")]}".contains(&byte).into());
        Some(*depth)
    });
    if text.chars().count() > MOST_CHARS || opened > 4 * MOST_NESTING || depths.max() > Some(MOST_NESTING) {
        return Err(format!(
            "a predicate has at most {MOST_CHARS} characters and {} brackets, {MOST_NESTING} deep",
            4 * MOST_NESTING
        ));
    }
    let mut body = load::parse(text, |parser| parser.term()).ok_or("this is not valid jq")?;
    let mut survey = Survey { reads: Some(Vec::new()), scans: false, steps: 0 };
    survey.admit(&mut body, true)?;
    guard(&mut body);

    let defs = DEFS.iter().cloned().chain([Def { name: "_predicate", args: Vec::new(), body }]);
    let natives = jaq_core::funs().chain(jaq_std::base_funs()).chain(jaq_json::funs());
    let arena = Arena::default();
    let modules = Loader::new(defs).load(&arena, File { code: "_predicate", path: () }).ok();
    let compiler = Compiler::default().with_funs(natives.filter(|(name, ..)| NATIVE.contains(name)));
    let filter = modules.and_then(|modules| compiler.compile(modules).ok()).ok_or("this is not valid jq")?;
    Ok((filter, survey))
}

struct Survey {
    reads: Option<Vec<Text>>,
    scans: bool,
    steps: usize,
}

fn is_literal(term: &Term<&str>) -> bool {
    match term {
        Term::Num(_) | Term::Arr(None) => true,
        Term::Str(None, parts) => !parts.iter().any(|part| matches!(part, StrPart::Term(_))),
        Term::Call("true" | "false" | "null", arguments) => arguments.is_empty(),
        Term::Neg(number) => matches!(**number, Term::Num(_)),
        Term::Arr(Some(items)) => are_literals(items),
        Term::Obj(fields) => {
            fields.iter().all(|(key, value)| is_literal(key) && value.as_ref().is_some_and(is_literal))
        }
        _ => false,
    }
}

fn are_literals(term: &Term<&str>) -> bool {
    match term {
        Term::BinOp(left, BinaryOp::Comma, right) => are_literals(left) && are_literals(right),
        one => is_literal(one),
    }
}

fn wrap<'a>(term: &mut Term<&'a str>, check: &'a str) {
    let check = Term::Call(check, Vec::new());
    *term = Term::BinOp(std::mem::take(term).into(), BinaryOp::Pipe(None), check.into());
}

/// Makes each alternative false until one of the facts that it reads exists. `.case.status != "open"`
/// must not close a goal of whose status nothing is known yet.
fn guard(term: &mut Term<&str>) {
    match term {
        Term::BinOp(left, BinaryOp::Or, right) => return [left, right].into_iter().for_each(|it| guard(it)),
        Term::BinOp(left, BinaryOp::Pipe(None), right) if matches!(**left, Term::Path(..)) => guard(right),
        _ => {}
    }
    let exist = paths(term).into_iter().map(|path| Term::Call("_exists", vec![path]));
    if let Some(any) = exist.reduce(|a, b| Term::BinOp(a.into(), BinaryOp::Or, b.into())) {
        *term = Term::BinOp(any.into(), BinaryOp::And, std::mem::take(term).into());
    }
}

/// The parts of its input that a term reads, each as far as the first list that it walks.
fn paths<'a>(term: &Term<&'a str>) -> Vec<Term<&'a str>> {
    match term {
        _ if is_literal(term) => Vec::new(),
        Term::Path(base, path) if matches!(**base, Term::Id) => {
            let indices = path.0.iter().take_while(|(part, _)| matches!(part, Part::Index(_)));
            vec![Term::Path(base.clone(), Path(indices.cloned().collect()))]
        }
        Term::Path(first, _)
        | Term::Arr(Some(first))
        | Term::Neg(first)
        | Term::TryCatch(first, _)
        | Term::BinOp(first, BinaryOp::Pipe(_), _) => paths(first),
        Term::BinOp(left, _, right) => [paths(left), paths(right)].concat(),
        Term::IfThenElse(branches, otherwise) => {
            let parts = branches.iter().flat_map(|(condition, then)| [condition, then]);
            parts.chain(otherwise.as_deref()).flat_map(paths).collect()
        }
        Term::Call(name, arguments) => match (*name, &arguments[..]) {
            ("_or_false" | "select", [first]) | ("any" | "all", [first, _]) => paths(first),
            _ => vec![Term::Id],
        },
        _ => vec![Term::Id],
    }
}

impl Survey {
    /// Checks a term and makes its arithmetic safe. Returns whether it may have many outputs, which
    /// are then disjoint parts of its input. `at_root` is whether that input is the facts themselves.
    fn admit(&mut self, term: &mut Term<&str>, at_root: bool) -> Result<bool, String> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(format!("a predicate has at most {MOST_STEPS} steps"));
        }
        // A list that is written out may be compared with, but not walked: walks would multiply.
        if is_literal(term) && !matches!(term, Term::Arr(Some(_)) | Term::Obj(_)) {
            return Ok(false);
        }
        let mut is_ordering = false;
        let many = match term {
            Term::Id => self.whole(at_root),
            Term::Path(base, path) => {
                let first_key = match path.0.first() {
                    Some((Part::Index(Term::Str(None, key)), _)) if matches!(**base, Term::Id) => {
                        match key[..] {
                            [StrPart::Str(key)] if key == key.trim() => Some(key),
                            _ => None,
                        }
                    }
                    _ => None,
                };
                let mut many = match (first_key, &mut self.reads) {
                    (Some(key), Some(reads)) if at_root => {
                        reads.push(key.into());
                        false
                    }
                    _ => self.admit(base, at_root)?,
                };
                for (part, _) in &path.0 {
                    match part {
                        Part::Index(index) if is_literal(index) => {}
                        Part::Range(None, None) => (many, self.scans) = (true, true),
                        _ => return Err("an index must be a literal, and there are no slices".into()),
                    }
                }
                many
            }
            Term::Arr(Some(items)) => self.admit(items, at_root).map(|_| false)?,
            Term::Neg(number) => {
                let many = self.admit(number, at_root)?;
                wrap(number, "_number");
                many
            }
            Term::TryCatch(tried, None) => self.admit(tried, at_root)?,
            Term::IfThenElse(branches, otherwise) => {
                let mut many = self.admit(otherwise.as_mut().ok_or("an if needs an else")?, at_root)?;
                for (condition, then) in branches {
                    self.admit_one(condition, at_root)?;
                    many |= self.admit(then, at_root)?;
                }
                many
            }
            Term::BinOp(left, BinaryOp::Pipe(None), right) => {
                self.admit(left, at_root)? | self.admit(right, false)?
            }
            Term::BinOp(left, BinaryOp::Alt, right) => {
                self.admit(left, at_root)? | self.admit(right, at_root)?
            }
            Term::BinOp(
                left,
                op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Math(_) | BinaryOp::Cmp(_)),
                right,
            ) => {
                let (literals, compares) =
                    ([is_literal(left), is_literal(right)], matches!(op, BinaryOp::Cmp(_)));
                let many = [
                    self.admit_operand(left, at_root, compares)?,
                    self.admit_operand(right, at_root, compares)?,
                ];
                if many[0] && !literals[1] || many[1] && !literals[0] {
                    return Err(MANY.into());
                }
                self.scans |= compares && literals == [false; 2];
                is_ordering = compares && !matches!(op, BinaryOp::Cmp(Cmp::Eq | Cmp::Ne));
                if is_ordering || matches!(op, BinaryOp::Math(_)) {
                    [left, right]
                        .into_iter()
                        .for_each(|side| wrap(side, if is_ordering { "_known" } else { "_number" }));
                }
                many[0] || many[1]
            }
            Term::Call(name, arguments) => self.admit_call(name, arguments, at_root)?,
            _ => return Err(format!("a predicate may use only {ALLOWED}")),
        };
        if is_ordering {
            *term = Term::Call("_or_false", vec![std::mem::take(term)]);
        }
        Ok(many)
    }

    fn admit_operand(
        &mut self,
        term: &mut Term<&str>,
        at_root: bool,
        compared: bool,
    ) -> Result<bool, String> {
        if compared && is_literal(term) { Ok(false) } else { self.admit(term, at_root) }
    }

    fn admit_one(&mut self, term: &mut Term<&str>, at_root: bool) -> Result<(), String> {
        if self.admit(term, at_root)? { Err(MANY.into()) } else { Ok(()) }
    }

    fn admit_call(
        &mut self,
        name: &str,
        arguments: &mut [Term<&str>],
        at_root: bool,
    ) -> Result<bool, String> {
        self.scans |= !matches!(
            name,
            "not" | "type" | "has" | "first" | "last" | "select" | "IN" | "startswith" | "endswith"
        );
        self.whole(at_root && !matches!((name, arguments.len()), ("any" | "all", 2)));
        match (name, arguments) {
            (
                "not" | "length" | "type" | "keys" | "any" | "all" | "add" | "min" | "max" | "first" | "last"
                | "ascii_downcase",
                [],
            ) => {}
            ("has" | "contains" | "inside" | "startswith" | "endswith", [value]) if is_literal(value) => {
                self.steps += size(value)
            }
            ("IN", [values]) if are_literals(values) => self.steps += size(values),
            ("has" | "contains" | "inside" | "startswith" | "endswith" | "IN", [_]) => {
                return Err(format!("{name} takes a literal"));
            }
            ("select", [condition]) => self.admit_one(condition, at_root)?,
            ("map" | "any" | "all", [each]) => _ = self.admit(each, false)?,
            ("any" | "all", [items, condition]) => {
                _ = (self.admit(items, at_root)?, self.admit(condition, false)?)
            }
            _ => return Err(format!("there is no {name} here: a predicate may use only {ALLOWED}")),
        }
        Ok(false)
    }

    fn whole(&mut self, at_root: bool) -> bool {
        self.reads.take_if(|_| at_root);
        false
    }
}

const MANY: &str = "several values can be compared only with a literal: use any(…; …) or all(…; …)";

/// How many values a literal has.
fn size(term: &Term<&str>) -> usize {
    match term {
        Term::BinOp(left, _, right) => size(left) + size(right),
        Term::Arr(Some(items)) => size(items),
        Term::Obj(fields) => fields.iter().flat_map(|(_, value)| value).map(size).sum(),
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everyday_predicates_work() {
        let facts = r#"{"decision": "Approved", "n": 3, "text": "ab", "steps": [{"done": true, "cost": 2}, {"done": false, "cost": 5}]}"#;
        let facts: Val = serde_json::from_str(facts).unwrap();
        for (text, holds) in [
            (r#".decision == "Approved" and .n >= 3"#, true),
            (r#".decision | ascii_downcase | IN("approved", "granted")"#, true),
            (r#"has("n") and (.decision | startswith("App") and contains("rove"))"#, true),
            (".steps | all(.done)", false),
            ("any(.steps[]; .done and .cost < 3)", true),
            (".steps[].cost > 4", true),
            ("(.steps | map(.cost) | add) * 2 - .n == 11", true),
            ("[.steps[] | select(.done | not)] | length == 1", true),
            (
                "(.steps | map(.cost) | max) == 5 and (.missing // []) == [] and (.steps | map(.cost)) == [2, 5]",
                true,
            ),
            (r#"if .n > 1 then (.n | type) == "number" else false end"#, true),
            (".missing < 0", false),
            (".missing < 0 or .steps[0].done", true),
            (".missing.deeper == null", false),
            (".n == 3 and .missing.deeper == null", true),
            (r#".steps[0] | has("missing") | not"#, true),
            (r#"[.steps[] | select(.missing != "done")] | length == 0"#, false),
            (".text * 1000000000000 | length > 0", false),
            (".n / 0 > 1", true),
            (".n.broken", false),
        ] {
            assert_eq!(Predicate::new(text.into()).unwrap().holds(&facts), holds, "{text}");
        }
    }

    #[test]
    fn nothing_exits_hangs_or_grows() {
        let long = ["(".repeat(200) + "." + &")".repeat(200), ".a or ".repeat(100) + ".a"];
        for text in [
            "halt",
            "halt_error",
            "env",
            "$ENV",
            "input",
            "now",
            "debug",
            "repeat(.)",
            "range(1e9)",
            "..",
            "def f: f; f",
            "until(false; .)",
            "[.,.] | [.,.]",
            "[1,2][] | [1,2][]",
            ".[] == .[]",
            "select(.[])",
            "reduce .[] as $x (.; .)",
            ". as $x | $x",
            "\"\\(.)\\(.)\"",
            "@json",
            "{a: ., b: .}",
            ".a |= .",
            "tojson",
            "contains(.a)",
            ".[.a]",
            "import \"a\" as a; .",
            "_predicate",
            "",
            ".a ==",
            ".[] | (null // [1,2]) | .[]",
            &long[0],
            &long[1],
        ] {
            assert!(Predicate::new(text.into()).is_err(), "{text}");
        }
        for (step, end) in [("-", "1"), ("try ", "."), (".|", "."), (".*.|", "."), ("not|", ".")] {
            let text = step.repeat(498 / step.len()) + end;
            assert!(Predicate::new(text.into()).is_err_and(|problem| problem.contains("steps")), "{step}");
        }
    }
}
