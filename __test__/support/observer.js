'use strict'

// An observer in a scratch folder, and events to give it.

const { randomUUID } = require('node:crypto')
const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { setTimeout: delay } = require('node:timers/promises')
const { createObserver } = require('squad-observe')

let root

/** An empty folder that goes when the test process ends. */
function scratch() {
  if (!root) {
    root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'squad-observe-')))
    process.on('exit', () => fs.rmSync(root, { recursive: true, force: true }))
  }
  return fs.mkdtempSync(path.join(root, 'case-'))
}

/** Closed when the test `t` ends. `warnings` and `diagnostics` fill as they are heard. */
function observe(t, options = {}) {
  const { dir = path.join(scratch(), 'logs'), batchId = 'batch' } = options
  const observer = createObserver({ enabled: true, strict: true, ...options, dir, batchId })
  t.after(() => observer.close())
  const warnings = []
  const diagnostics = []
  observer.on('warning', (warning) => warnings.push(warning))
  observer.on('diagnostic', (diagnostic) => diagnostics.push(diagnostic))
  return { observer, dir, log: path.join(dir, `${batchId}.jsonl`), warnings, diagnostics }
}

/** Every line of a log, parsed. */
function readLog(file) {
  const lines = fs.readFileSync(file, 'utf8').split('\n')
  if (lines.pop() !== '') throw new Error(`${file} ends with a torn line`)
  return lines.map((line) => JSON.parse(line))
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

module.exports = { event, observe, readEvents, readLog, scratch, statuses, until, usage }
