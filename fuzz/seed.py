"""Writes fuzz/corpus/ and its dictionary from the project's examples, policy, tests and schemas."""

# ruff: noqa: ANN401
import json
import random
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
CORPUS = ROOT / "fuzz/corpus"
ACTORS = ["user", "user", "operator", "planner", "agent"]
GUARDS = ["user_id", "expected_revision", "token"]
IDS = ["a", "b", "c", "d", "p1", "q1"]
TEXTS = ["Move house", "Pack the books", "rain", "exam", "health", "İß 日本 é", "Pay $2,000"]
# Ordinary values and extreme ones, by a part of the field's name. The first that fits counts.
VALUES: dict[str, list[Any]] = {
    "_when": [".done", ".n > 1"],
    "zone": ["Pacific/Kiritimati", "America/New_York"],
    "^at$": ["00:00", "02:30", "23:59:60"],
    "_id|^id$|^from$|^to$|blocked_by|token": IDS,
    "cursor": ["1", "1.1.1", "18446744073709551615"],
}
TIMES = ["2027-03-09", "2027-03-08T09:00:00Z", "2028-02-29 02:30", "9999-12-31", "1970-01-02"]
SPANS = ["1s", "6h", "14d", "100years"]


def read(path: str) -> str:
    return (ROOT / path).read_text()


def invent(schema: Any, root: Any, name: str = "", depth: int = 0) -> Any:
    """A value that fits the schema, more or less."""
    if not isinstance(schema, dict):
        return random.choice([1, "x", [1, 2], {"n": 2}])
    if "$ref" in schema:
        return invent(root["definitions"][schema["$ref"].split("/")[-1]], root, name, depth)
    if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return invent(random.choice(choices), root, name, depth)
    if "enum" in schema:
        return random.choice(schema["enum"])
    kind = schema.get("type", "string")
    kind = kind if isinstance(kind, str) else kind[0]
    if kind == "object":
        fields = schema.get("properties") or {"amount": True, "n": True, "done": True}
        # Most requests that had these would get no further.
        fields = {
            key: it for key, it in fields.items() if key not in GUARDS or random.random() < 0.1
        }
        share = min(0.5, 4 / (len(fields) + 1)) if depth < 4 else 0
        wanted = [
            it for it in fields if it in schema.get("required", []) or random.random() < share
        ]
        return {it: invent(fields[it], root, it, depth + 1) for it in wanted}
    if kind == "array":
        count = random.randint(1, 2)
        return [invent(schema.get("items", True), root, name, depth + 1) for _ in range(count)]
    if kind == "string" and "examples" in schema:
        return random.choice(SPANS if schema.get("format") == "span" else TIMES)
    texts = next((values for part, values in VALUES.items() if re.search(part, name)), TEXTS)
    others: dict[str, list[Any]] = {
        "boolean": [True, False],
        "integer": [0, 1, 3, 31, 2**32 - 1, 2**64 - 1],
        "number": [0, 0.5, 0.9, 1],
        "null": [None],
    }
    return random.choice(others.get(kind, texts))


def example(path: str) -> str:
    schema = json.loads(read(path))
    return json.dumps(invent(schema, schema), ensure_ascii=False)


def write(target: str, seeds: Iterable[str]) -> None:
    (CORPUS / target).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (CORPUS / target / f"seed-{number}").write_text(seed)


def main() -> None:
    random.seed(1)
    month = [json.loads(line) for line in read("examples/month.jsonl").splitlines()]
    percepts = [json.dumps(it) for it in month if "percept_id" in it]
    percepts.append(json.dumps(json.loads(read("examples/exam.json"))))
    invented = ["\n".join(example("schemas/percept.json") for _ in range(3)) for _ in range(300)]
    write("percept", [*percepts, "\n".join(percepts), *invented])

    names = sorted(it.name for it in ROOT.glob("schemas/operations/*.request.json"))

    def request(file: str) -> str:
        body = example(f"schemas/operations/{file}")
        return f"{random.choice(ACTORS)} {file.removesuffix('.request.json')} {body}"

    told = [
        f"{it.get('actor', 'user')} {name} {json.dumps(it.get('body', {}))}"
        for it in month
        if (name := it.get("command") or it.get("query"))
    ]
    likely = names + ["goal.create.request.json", "goal.update.request.json"] * 10
    invented = ["\n".join(map(request, [it, *random.sample(likely, 5)])) for it in names * 10]
    write("request", [*told, "\n".join(told), *invented])

    policy = read("config/policy/rails.yaml") + read("config/policy/defaults.yaml")
    shipped = re.findall(r"^  - (id: .*(?:\n    .*)*)", policy, re.MULTILINE)
    bodies = [json.loads(example("schemas/operations/rule.set.request.json")) for _ in range(200)]
    whole = {"target": "goal", "effect": "needs_consent", "conditions": {"amount": {"gt": 10}}}
    own = [whole | {key: value for key, value in it["rule"].items() if value} for it in bodies]
    threshold = {"life_area": "finance", "amount": {"gt": 1100}}
    own.append({"id": "financial_transaction_safety", "conditions": threshold})
    write("rule", [*shipped, *map(json.dumps, own)])

    tests = read("src/mind/pursuit/predicate.rs").split("#[cfg(test)]")[1]
    facts, *predicates = [raw or plain for raw, plain in re.findall(r'r#"(.*?)"#|"(.*?)"', tests)]
    write("predicate", [f"{it}\n{facts}" for it in predicates])

    schemas = "".join(read(f"schemas/operations/{it}") for it in names)
    words = set(re.findall(r'"[A-Za-z_]{2,30}"', schemas))
    words |= {json.dumps(it) for it in TIMES + SPANS}
    words |= {"null", "1e308", "-0.0", "9223372036854775807", "-9223372036854775808"}
    words |= set(re.findall(r"def ([A-Za-z]+)", read("src/mind/pursuit/predicate.rs")))
    (CORPUS / "words").write_text("".join(json.dumps(it) + "\n" for it in sorted(words)))


if __name__ == "__main__":
    main()
