// Whatever comes from the server goes in as text, never as markup.
"use strict";

const $ = (id) => document.getElementById(id);
const copy = (template) => $(template).content.firstElementChild.cloneNode(true);
const chosen = () => location.hash.slice(1);

const SILENCE = 25_000; // over two of the server's heartbeats
const LINGER = 1_500; // a settled request holds its place, or a tap meant for it would land on the next

let sessions = [];
let paired = true;
let connected = false;
let stream = new AbortController();
const cards = new Map(); // by request id
const drafts = new Map(); // by session id

function complain(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}

function request(path, options) {
  return fetch(path, { ...options, headers: { "Mj-Key": localStorage.getItem("key") ?? "" } });
}

// post gives the answer, or null once it has shown why there is none.
async function post(path, body, buttons) {
  buttons.forEach((button) => (button.disabled = true));
  try {
    const response = await request(path, { method: "POST", body: JSON.stringify(body) });
    const text = await response.text();
    complain(response.ok ? "" : text);
    return response.ok ? text : null;
  } catch {
    complain("The connection was lost. Look at the session before you try again.");
    return null;
  } finally {
    buttons.forEach((button) => (button.disabled = !!button.closest(".settled")));
  }
}

// follow reads events, again and again, until it is called anew.
async function follow() {
  stream.abort();
  const mine = (stream = new AbortController());
  const watch = () => setTimeout(() => mine === stream && follow(), SILENCE);
  let watchdog = watch();
  try {
    const response = await request("events?session=" + encodeURIComponent(chosen()), { signal: mine.signal });
    paired = response.status !== 401;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; response.ok && !(chunk = await reader.read()).done; ) {
      clearTimeout(watchdog);
      watchdog = watch();
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      connected = true;
      lines.forEach((line) => apply(JSON.parse(line)));
    }
  } catch {
    // The header says that we are reconnecting.
  }
  clearTimeout(watchdog);
  if (mine !== stream) return;
  connected = false;
  if (paired) setTimeout(() => mine === stream && follow(), 1000);
  else apply({ sessions: [], approvals: [], screen: [] });
  layout();
}

function apply(event) {
  if (event.sessions) {
    const before = sessions.find((s) => s.id === chosen());
    sessions = event.sessions;
    $("sessions").replaceChildren(...sessions.map(sessionRow));
    if (before && !before.running && sessions.find((s) => s.id === chosen())?.running) follow();
  }
  if (event.approvals) showApprovals(event.approvals);
  if (event.screen) showScreen(event.screen);
  layout();
}

function layout() {
  const session = sessions.find((s) => s.id === chosen());
  const inside = paired && !!chosen();
  $("pair").hidden = paired;
  $("main").hidden = !paired;
  $("home").hidden = inside;
  $("back").hidden = $("screen").hidden = $("prompt").hidden = !inside;
  $("empty").hidden = !connected || sessions.length > 0;
  $("title").textContent = (inside && session?.title) || "mj";
  for (const card of $("inbox").children) card.hidden = inside && card.dataset.session !== chosen();

  const waiting = sessions.filter((s) => s.status === "waiting").length;
  document.title = waiting ? `(${waiting}) mj` : "mj";
  let [status, words] = waiting ? ["waiting", `! ${waiting} waiting`] : ["", ""];
  if (inside) [status, words] = session ? [session.status, `${session.glyph} ${session.status}`] : ["", "■ stopped"];
  if (!connected) [status, words] = ["unreachable", paired ? "? reconnecting" : ""];
  $("state").dataset.status = status;
  $("state").textContent = words;
}

function sessionRow(session) {
  const row = copy("session");
  const [glyph, title, status, note] = row.children;
  row.href = "#" + encodeURIComponent(session.id);
  row.dataset.status = status.textContent = session.status;
  glyph.textContent = session.glyph;
  title.textContent = session.title;
  note.textContent = session.detail || session.place;
  return row;
}

function showApprovals(approvals) {
  for (const [id, card] of cards) {
    if (approvals.some((a) => a.id === id)) continue;
    cards.delete(id);
    card.classList.add("settled");
    card.querySelectorAll("button").forEach((button) => (button.disabled = true));
    setTimeout(() => card.remove(), LINGER);
  }
  for (const approval of approvals) {
    if (!cards.has(approval.id)) cards.set(approval.id, $("inbox").appendChild(approvalCard(approval)));
    const card = cards.get(approval.id);
    card.querySelectorAll("button").forEach((button) => (button.hidden = !approval.answerable));
    card.querySelector("footer span").textContent = approval.answerable ? approval.id : "Only its window in tmux can answer this.";
  }
}

function approvalCard(approval) {
  const card = copy("approval");
  card.dataset.session = approval.session;
  card.querySelector("a").href = "#" + encodeURIComponent(approval.session);
  card.querySelector("a").textContent = approval.title;
  card.querySelector("small").textContent = [approval.who, approval.tool].filter(Boolean).join(" · ");
  for (const line of (approval.text || approval.summary).split(/(?<=\n)/)) {
    const span = card.querySelector("pre").appendChild(document.createElement("span"));
    span.textContent = line;
    if (approval.diff) span.className = { "+": "added", "-": "removed" }[line[0]] ?? "";
  }
  const buttons = card.querySelectorAll("button");
  for (const button of buttons) {
    button.onclick = () => post("answer", { id: approval.id, allow: button.matches(".approve") }, buttons);
  }
  return card;
}

function showScreen(lines) {
  const screen = $("screen");
  const atEnd = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 8;
  screen.replaceChildren(...lines.flatMap((line) => [...line.map(styled), "\n"]));
  if (atEnd) screen.scrollTop = screen.scrollHeight;
}

function styled({ text, colour = "", background = "", classes = [] }) {
  const span = document.createElement("span");
  span.textContent = text;
  span.style.color = colour;
  span.style.backgroundColor = background;
  span.classList.add(...classes);
  return span;
}

$("pair").onsubmit = async (event) => {
  event.preventDefault();
  const key = await post("pair", { code: $("code").value }, [$("pair").querySelector("button")]);
  if (key === null) return;
  localStorage.setItem("key", key);
  $("code").value = "";
  follow();
};

$("unpair").onclick = async () => {
  await post("unpair", {}, [$("unpair")]);
  follow();
};

$("prompt").onsubmit = async (event) => {
  event.preventDefault();
  const [session, text] = [chosen(), $("text").value];
  if ($("send").disabled || (await post("send", { session, text }, [$("send")])) === null) return;
  if (drafts.get(session) === text) drafts.delete(session);
  $("text").value = drafts.get(chosen()) ?? "";
};

$("text").oninput = () => drafts.set(chosen(), $("text").value);
$("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("prompt").requestSubmit();
};

onhashchange = () => {
  complain("");
  showScreen([]);
  $("text").value = drafts.get(chosen()) ?? "";
  layout();
  follow();
};
document.onvisibilitychange = () => document.hidden || follow(); // a phone drops connections in its sleep
follow();
