// Python code: coloured, with its changed lines marked, and with a way to copy it.

const PYTHON_TOKEN = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')/,
    /(?<constant>\b(?:\d[\d._]*(?:e-?\d+)?|True|False|None)\b)/,
    /(?<keyword>\b(?:def|class|return|import|from|for|in|if|elif|else|with|as|while|lambda)\b)/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);
const LONGEST_COLOURED_LINE = 400;

function colouredLine(line) {
  if (line.length > LONGEST_COLOURED_LINE) return line;
  let done = 0;
  const parts = [...line.matchAll(PYTHON_TOKEN)].map(({ 0: text, index, groups }) => {
    const before = line.slice(done, index);
    done = index + text.length;
    return [
      before,
      html("span", { class: Object.keys(groups).find((kind) => groups[kind]) }, text),
    ];
  });
  return [parts, line.slice(done)];
}

const linesOf = (code) => code.trimEnd().split("\n");

// A call's text starts at its first letter, but its further lines are indented as in its file.
function dedented(call) {
  const [first, ...rest] = linesOf(call);
  const depth = Math.min(...rest.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  const kept = /^\s*[)\]]/.test(rest.at(-1)) ? 0 : 4;
  return [first, ...rest.map((line) => line.slice(Math.max(0, depth - kept)))].join("\n");
}

// The comment "# changed" stands for the whole of the argument or statement that its line begins.
function markedLines(code) {
  let depth = null;
  return linesOf(code).map((line) => {
    const own = line.search(/\S/);
    if (depth != null && (own > depth || (own === depth && /^\s*[)\]]/.test(line)))) return true;
    depth = line.endsWith("# changed") ? own : null;
    return depth != null;
  });
}

// For each line of `code`, whether it lies outside their longest common sequence of lines.
function differingLines(code, other) {
  const [own, others] = [linesOf(code), linesOf(other)];
  const common = [...own, ""].map(() => new Uint16Array(others.length + 1));
  for (let i = own.length - 1; i >= 0; i -= 1) {
    for (let j = others.length - 1; j >= 0; j -= 1) {
      common[i][j] =
        own[i] === others[j]
          ? common[i + 1][j + 1] + 1
          : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  let j = 0;
  return own.map((line, i) => {
    while (j < others.length && line !== others[j] && common[i][j + 1] > common[i + 1][j]) j += 1;
    if (line !== others[j]) return true;
    j += 1;
    return false;
  });
}

// `side` is "old" or "new". Only new code is there to be copied.
function codeBlock(side, title, code, isMarked = []) {
  const text = html(
    "pre",
    { tabindex: 0 },
    html(
      "code",
      {},
      linesOf(code).map((line, i) =>
        html("span", { class: isMarked[i] ? "line marked" : "line" }, colouredLine(line), "\n"),
      ),
    ),
  );
  // The first change may lie below the end of the box.
  requestAnimationFrame(() => {
    const first = text.querySelector(".marked");
    if (first?.offsetTop > text.clientHeight - 60) text.scrollTop = first.offsetTop - 100;
  });
  return html(
    "div",
    { class: `code ${side}` },
    html("div", {}, html("span", {}, title), side === "new" && copyButton(code, text)),
    text,
  );
}

const codeBeside = (...blocks) =>
  html("div", { class: present(blocks).length > 1 ? "codes two" : "codes" }, blocks);
