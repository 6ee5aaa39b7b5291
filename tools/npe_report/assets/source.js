// Where the data comes from: the page itself, or the server of `npe view`.

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await (await fetch(`api/${path}`, body ? post : {})).json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

const embedded = JSON.parse(document.getElementById("data").textContent);
const source = embedded
  ? {
      run: () => unpack(embedded.run),
      op: async (_run, op) => (op in embedded.ops ? unpack(embedded.ops[op]) : null),
    }
  : {
      workspace: () => ask("runs"),
      run: (run) => ask(`runs/${run}`),
      op: (run, op) => ask(`runs/${run}/ops/${op}`),
      compare: (run, baseline) => ask(`runs/${run}/against/${baseline}`),
      whatif: (run, op, change) => ask(`runs/${run}/ops/${op}/whatif`, change),
    };
