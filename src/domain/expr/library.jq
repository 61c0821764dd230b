# Where jaq's library lacks a function of jq's, or answers differently.
# A definition sees only those above it, so `_name` keeps jaq's `name`.

def IN(s): . as $x | any(s; . == $x);
def IN(source; s): any(source == s; .);
def INDEX(rows; key): reduce rows as $row ({}; . + {($row | key | tostring): $row});
def INDEX(key): INDEX(.[]; key);
def leaf_paths: paths(scalars);

def _indices($x): indices($x);
def indices($x): if . == null then null else _indices($x) end;
def index($x): indices($x)[0];
def rindex($x): indices($x)[-1];

def _contains($x): contains($x);
def contains($x):
  if type == ($x | type) then _contains($x)
  else error("\(type) cannot be searched for \($x | type) by contains") end;
def inside(xs): . as $x | xs | contains($x);

def _ltrimstr($x): ltrimstr($x);
def _rtrimstr($x): rtrimstr($x);
def ltrimstr($x): if isstring and ($x | isstring) then _ltrimstr($x) else . end;
def rtrimstr($x): if isstring and ($x | isstring) then _rtrimstr($x) else . end;

def _reverse: reverse;
def reverse: if . == null then [] elif isstring then explode | _reverse | implode else _reverse end;

def _join($x): join($x);
def join($x): map(if . == null then "" else . end) | _join($x);

def _test(re; flags): test(re; flags);
def test(re; flags): _test(re; flags // "");

def from_entries:
  reduce .[] as $entry ({}; . + {($entry | .key // .name | tostring): $entry.value});

def @csv:
  map(if isstring then "\"" + (. / "\"" | join("\"\"")) + "\"" else . end) | join(",");
def @tsv:
  map(if isstring
      then reduce (["\\", "\\\\"], ["\t", "\\t"], ["\n", "\\n"], ["\r", "\\r"]) as [$raw, $escape]
        (.; . / $raw | join($escape))
      else . end)
  | join("\t");
