#!/usr/bin/env node
// Stands in for dsh-acp and muse-acp, and refuses what their READMEs rule out.
// A prompt is a shell command. The reply has the settings that it ran under, and
// every prompt of the conversation.
const fs = require("fs"), path = require("path"), { execSync } = require("child_process"), env = process.env

let [name, ...args] = [path.basename(process.argv[1]), ...process.argv.slice(2)]
if (name === "npx") {
  name = args[0] === "--yes" && /^@brokkai\/(\w+-acp)@\d/.exec(args[1])?.[1]
  args = args.slice(2)
}
const need = (ok, what) => { if (!ok) throw new Error(what) }
const kinds = {
  "dsh-acp": () => {
    need(env.DEEPSEEK_API_KEY, "no DEEPSEEK_API_KEY")
    return {
      sessions: path.join(env.DSH_ACP_DATA_DIR ?? ".dsh-acp", "sessions"),
      choices: { permission_mode: ["ask", "allow", "deny"] },
      first: { permission_mode: env.DSH_ACP_PERMISSION_MODE ?? "ask" },
      asks: (options) => options.permission_mode === "ask",
    }
  },
  "muse-acp": () => {
    const read = (file) => JSON.parse(fs.readFileSync(path.join(env.XDG_CONFIG_HOME, "muse", file)))
    fs.accessSync(env.MUSE_CLI, fs.constants.X_OK)
    read("auth.json")
    need(read("settings.json").permissions.default_profile !== ":auto-review", "muse serve can't start its reviewer")
    return {
      sessions: path.join(env.XDG_DATA_HOME, "muse/sessions"),
      choices: { approval_mode: ["allowAll", "promptUnmatched", "onRequest", "denyUnmatched"], auto_review: ["on", "off"] },
      first: { approval_mode: env.MUSE_APPROVAL_MODE, auto_review: "off" },
      asks: (options) => options.approval_mode !== "allowAll" && options.auto_review === "off",
    }
  },
}
if (args[0] === "--version") {
  console.log(name, "0.4.0")
  process.exit()
}
const kind = kinds[name]()

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }))
let session, answer
const save = () => fs.writeFileSync(path.join(kind.sessions, session.id + ".json"), JSON.stringify(session))
const methods = {
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { loadSession: true } }),
  "session/new": ({ cwd }) => {
    fs.mkdirSync(kind.sessions, { recursive: true })
    session = { id: crypto.randomUUID(), cwd, options: kind.first, prompts: [] }
    save()
    return { sessionId: session.id }
  },
  "session/load": ({ sessionId, cwd }) => {
    session = JSON.parse(fs.readFileSync(path.join(kind.sessions, sessionId + ".json")))
    need(session.cwd === cwd, "the session belongs to another directory")
    return {}
  },
  "session/set_config_option": ({ configId, value }) => {
    need(kind.choices[configId]?.includes(value), `no option ${configId}=${value}`)
    session.options[configId] = value
    return { configOptions: [] }
  },
  "session/prompt": async ({ sessionId, prompt: [{ text }] }) => {
    let allowed = !kind.asks(session.options)
    if (!allowed) {
      const toolCall = { toolCallId: "1", title: text, kind: "execute", rawInput: { command: text } }
      const options = ["allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind, name: kind }))
      send({ id: "ask", method: "session/request_permission", params: { sessionId, toolCall, options } })
      allowed = (await new Promise((resolve) => (answer = resolve))).outcome.optionId === "allow_once"
    }
    if (allowed) execSync(text, { cwd: session.cwd })
    session.prompts.push(text)
    save()
    const said = [path.basename(process.argv[1]), ...Object.values(session.options), env.MUSE_SERVE_ARGS || "-", "prompt", session.prompts.length]
    const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: said.join(" ") } }
    send({ method: "session/update", params: { sessionId, update } })
    return { stopReason: "end_turn" }
  },
}
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line)
  if (!method) return answer(result)
  try {
    if (id !== undefined) send({ id, result: await methods[method](params) })
  } catch (error) {
    send({ id, error: { code: -32603, message: error.message } })
  }
})
