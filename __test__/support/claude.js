'use strict'

// Claude's recorded runs and transcripts, and made-up messages of its Agent SDK.

const fs = require('node:fs')
const path = require('node:path')
const { brotliDecompressSync } = require('node:zlib')
const { scratch } = require('./observer.js')

const FIXTURES = path.join(__dirname, '..', 'fixtures', 'claude')
const RECORDED_CWD = '/home/user/project'
const MODEL = 'claude-sonnet-4-5-20250929'

const unpack = (name) => JSON.parse(brotliDecompressSync(fs.readFileSync(path.join(FIXTURES, name))))
const runs = unpack('runs.json.br')
const homes = unpack('homes.json.br')
const bills = require('../fixtures/claude/expected.json')

/** A run's entries, each message with its `session`. A loop on the API begins one with each prompt. */
function entries(name) {
  let prompts = 0
  return runs[name].map((entry) => {
    const { type, content, session_id: id } = entry.message ?? {}
    if (!type && typeof content === 'string') prompts++
    return { ...entry, session: id ?? `session-${prompts}` }
  })
}

function feed(name, observer, times = 1) {
  for (const { agent, session, message } of entries(name).filter((entry) => entry.message)) {
    for (let time = 0; time < times; time++) observer.record(agent, session, message)
  }
}

/**
 * Writes the folder that a run left, as if it had run in `cwd`. Returns the options with which a command reads it, and
 * the paths of its sessions' `logs`, oldest first.
 */
function claudeHome(name, { cwd = scratch(), edit = (text) => text } = {}) {
  const home = scratch()
  const logs = []
  for (const [relative, text] of Object.entries(homes[name])) {
    const file = path.join(home, relative)
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.writeFileSync(file, edit(text.replaceAll(RECORDED_CWD, JSON.stringify(cwd).slice(1, -1)), file))
    if (relative.split('/').length === 3) logs.push([/"timestamp":"([^"]+)/.exec(text)[1], file])
  }
  return { home, cwd, env: { CLAUDE_CONFIG_DIR: home }, logs: logs.toSorted().map(([, file]) => file) }
}

let lastId = 0

/** A call of 1,000 tokens in and 100 out, which the price list puts at $0.0045. */
const apiMessage = (content, more) => ({
  id: `msg_${++lastId}`,
  type: 'message',
  role: 'assistant',
  model: MODEL,
  content,
  stop_reason: content.some(({ type }) => type === 'tool_use') ? 'tool_use' : 'end_turn',
  usage: { input_tokens: 1000, output_tokens: 100 },
  ...more,
})

const ofSdk = (fields) => ({ session_id: 's', uuid: `uuid-${++lastId}`, ...fields })

const sdk = {
  init: () => ofSdk({ type: 'system', subtype: 'init', model: MODEL }),
  /** One block of an answer, with the placeholder that it has for its output. */
  answer: (more) =>
    ofSdk({
      type: 'assistant',
      message: apiMessage([{ type: 'text', text: 'Done.' }], {
        stop_reason: null,
        usage: { input_tokens: 1000, output_tokens: 1 },
        ...more,
      }),
    }),
  /** After one such call. `totals` change the model's entry. */
  result: (model = MODEL, totals = {}) =>
    ofSdk({
      type: 'result',
      subtype: 'success',
      is_error: false,
      usage: { input_tokens: 1000, output_tokens: 100 },
      modelUsage: { [model]: { inputTokens: 1000, outputTokens: 100, costUSD: 0.0045, ...totals } },
    }),
}

module.exports = { MODEL, apiMessage, bills, claudeHome, entries, feed, homeNames: Object.keys(homes), sdk }
