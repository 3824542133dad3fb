'use strict'

// An observer in a scratch folder, and events to give it.

const assert = require('node:assert/strict')
const { randomUUID } = require('node:crypto')
const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { setTimeout: delay } = require('node:timers/promises')
const { createObserver, summarize } = require('squad-observe')
const { jsonLines, pluck } = require('./values.js')

let root

/** An empty folder that goes when the test process ends. */
function scratch() {
  if (!root) {
    root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'squad-observe-')))
    process.on('exit', () => fs.rmSync(root, { recursive: true, force: true }))
  }
  return fs.mkdtempSync(path.join(root, 'case-'))
}

/**
 * An observer that is closed when the test `t` ends. `warnings` and `diagnostics` fill as they are heard, and `record`
 * gives it events of Ripley's session `s`.
 */
function observe(t, options = {}) {
  const { dir = path.join(scratch(), 'logs'), batchId = 'batch' } = options
  const observer = createObserver({ enabled: true, strict: true, ...options, dir, batchId })
  t.after(() => observer.close())
  const warnings = []
  const diagnostics = []
  observer.on('warning', (warning) => warnings.push(warning))
  observer.on('diagnostic', (diagnostic) => diagnostics.push(diagnostic))
  const record = (...events) => events.forEach((each) => observer.record('Ripley', 's', each))
  return { observer, record, dir, log: path.join(dir, `${batchId}.jsonl`), warnings, diagnostics }
}

/** Asserts that no observer can be made with these options, and that the error's message matches. */
function assertRefused(options, message) {
  assert.throws(() => createObserver(options), { name: 'TypeError', message })
}

/** Closes the observer, and checks that its log reads back to the same summary. */
async function closeAndReread(observer) {
  const summary = await observer.close()
  assert.deepEqual(await summarize(summary.logPath), summary)
  return summary
}

/** Every line of a log, parsed. */
function readLog(file) {
  const text = fs.readFileSync(file, 'utf8')
  if (text && !text.endsWith('\n')) throw new Error(`${file} ends with a torn line`)
  return jsonLines(text)
}

/** The lines of a log that are not the observer's own. */
function readEvents(file) {
  return readLog(file).filter(({ type }) => !type.startsWith('observe.'))
}

function event(type, data = {}, envelope = {}) {
  return { type, id: randomUUID(), ...envelope, data }
}

/** A call of 1,000 tokens in and 100 out, which the price list puts at $0.0028. */
function usage(data = {}, envelope = {}) {
  return event(
    'assistant.usage',
    { model: 'gpt-4.1', inputTokens: 1000, outputTokens: 100, ...data },
    envelope,
  )
}

/** Each agent's status in a snapshot, by its name. */
const statuses = ({ agents }) => Object.fromEntries(agents.map((row) => [row.agentName, row.status]))

/** Each agent's cost in a snapshot, by its name. */
const costs = ({ agents }) => Object.fromEntries(agents.map((row) => [row.agentName, row.estimatedCost]))

const causes = ({ diagnostics }) => pluck(diagnostics, 'cause')

/** Resolves to the first truthy result of `condition`. */
async function until(condition, limitMs = 30_000) {
  const deadline = Date.now() + limitMs
  for (;;) {
    const result = await condition()
    if (result) return result
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${condition}`)
    await delay(10)
  }
}

/** Resolves once the log exists and holds `text`. */
const untilLogged = (log, text) =>
  until(() => fs.existsSync(log) && fs.readFileSync(log, 'utf8').includes(text))

module.exports = {
  assertRefused,
  causes,
  closeAndReread,
  costs,
  event,
  observe,
  readEvents,
  readLog,
  scratch,
  statuses,
  until,
  untilLogged,
  usage,
}
