// The form that edits one step of the what-if. It needs the server.

function fieldControl({ name, label, kind, example, choices }, value) {
  if (choices) {
    const options = choices.map(([choice, text]) => [JSON.stringify(choice), text]);
    const chosen = JSON.stringify(value);
    // Advice may set what the list lacks, such as two types at once.
    const isOffered = value === undefined || options.some(([choice]) => choice === chosen);
    return chooser(
      label,
      `change-${name}`,
      [["", "–"], ...options, ...(isOffered ? [] : [[chosen, String(value)]])],
      null,
      chosen,
    );
  }
  const id = `change-${name}`;
  if (!kind) {
    return html("label", {}, html("input", { id, type: "checkbox", checked: !!value }), " ", label);
  }
  let text = "";
  try {
    if (value != null) text = kind.write(value);
  } catch {
    text = JSON.stringify(value); // From an address that was edited by hand.
  }
  return html(
    "label",
    {},
    label,
    " ",
    html("input", {
      id,
      value: text,
      size: kind.size,
      placeholder: example && `e.g. ${example}`,
      autocomplete: "off",
    }),
  );
}

// Throws an Error that tells the user what to correct.
function readChange(fields) {
  const change = {};
  for (const { name, label, kind, choices } of fields) {
    const control = byId(`change-${name}`);
    const text = control.value.trim();
    if (!kind && !choices) {
      if (control.checked) change[name] = true;
    } else if (text) {
      change[name] = choices ? JSON.parse(text) : kind.read(text);
      if (change[name] !== null) continue;
      control.focus();
      throw new Error(`${label}: '${text}' is not ${kind.form}.`);
    }
  }
  const given = fields.filter((field) => field.name in change);
  if (given.every((field) => field.narrows)) {
    throw new Error("Nothing would change. Choose at least one change.");
  }
  const idle = given.find(
    ({ narrows }) => narrows && !narrows.names.some((name) => name in change),
  );
  if (idle) {
    const whole = given
      .filter((field) => !field.narrows)
      .map((field) => field.label)
      .join(" and ");
    byId(`change-${idle.name}`).focus();
    throw new Error(
      `'${idle.label}' selects only for ${idle.narrows.words}, and would not narrow ` +
        `${whole}. Clear it, or add such a change.`,
    );
  }
  if (change.config?.kind) {
    const { kind, ...config } = change.config;
    Object.assign(change, { config_kind: change.config_kind ?? kind, config });
  }
  return change;
}

function stepList(changes, edited) {
  return (
    changes.length > 0 &&
    html(
      "ol",
      { id: "steps" },
      changes.map((change, step) =>
        html(
          "li",
          { "aria-current": step === edited && "step" },
          changeWords(change),
          " ",
          step !== edited && button("Edit", () => go({ step })),
          " ",
          button("Remove", () => applyChanges(changes.toSpliced(step, 1))),
        ),
      ),
    )
  );
}

function whatifPanel(recorded, changes) {
  const groups = Object.entries(changeFields(recorded)).filter(([, fields]) => fields);
  const edited = clamp(stateNumbers("step")[0] ?? changes.length - 1, 0, changes.length);
  const slip = html("div", { id: "slip", role: "alert" });

  function simulate(event) {
    event.preventDefault();
    slip.replaceChildren();
    const fields = groups.flatMap(([, own]) => own);
    let change;
    try {
      change = readChange(fields);
    } catch (error) {
      slip.append(problem(error.message));
      return;
    }
    // An address may name what the form has no field for.
    const others = Object.entries(changes[edited] ?? {}).filter(
      ([name]) => !fields.some((field) => field.name === name),
    );
    applyChanges(changes.toSpliced(edited, 1, { ...Object.fromEntries(others), ...change }));
  }

  return widePanel(
    "whatif",
    "What if",
    "The op is simulated again, and all views below show the changed op.",
    stepList(changes, edited),
    html(
      "form",
      { onsubmit: simulate },
      groups.map(([title, fields]) =>
        html(
          "div",
          { class: "fields", role: "group", "aria-label": title },
          html("b", {}, title),
          controls(fields.map((field) => fieldControl(field, changes[edited]?.[field.name]))),
        ),
      ),
      controls(
        html(
          "button",
          { class: "action", id: "simulate" },
          changes.length ? `Simulate as step ${edited + 1}` : "Simulate",
        ),
        edited < changes.length && button("Add a step", () => go({ step: changes.length })),
        changes.length > 0 && button("Back to the recorded op", () => applyChanges([])),
      ),
    ),
    slip,
  );
}
