'use strict'

// The obvious design in plain JS: an event bus that feeds a token tracker, a status table and a
// buffered JSONL writer. It does no redaction, pricing, validation or diagnosis.

const { EventEmitter, once } = require('node:events')
const fs = require('node:fs')

/** @typedef {{ agentName: string, sessionId: string, event: any, receivedAt: number }} Message */

const STATUS = new Map([
  ['tool.execution_start', 'in a tool'],
  ['assistant.message_delta', 'thinking'],
  ['assistant.intent', 'planning'],
  ['session.compaction_start', 'compacting'],
  ['session.idle', 'idle'],
  ['session.error', 'error'],
])

/**
 * @param {string} file
 * @param {import('./index.js').Screen} [screen]
 * @returns {Promise<import('./index.js').Contender>}
 */
async function open(file, screen) {
  const bus = new EventEmitter()
  /** @type {Map<string, { name: string, status: string, tokens: number, cost: number }>} */
  const agents = new Map()
  let input = 0
  bus.on('event', (/** @type {Message} */ { agentName, sessionId, event }) => {
    let agent = agents.get(sessionId)
    if (!agent) agents.set(sessionId, (agent = { name: agentName, status: '', tokens: 0, cost: 0 }))
    agent.status = STATUS.get(event.type) ?? agent.status
    if (event.type === 'assistant.usage') {
      input += event.data.inputTokens
      agent.tokens += event.data.inputTokens + event.data.outputTokens
      agent.cost += event.data.cost
    }
  })

  const log = fs.createWriteStream(file, { flags: 'a' })
  await once(log, 'ready')
  /** @type {string[]} */
  let lines = []
  function flush() {
    if (lines.length > 0) log.write(`${lines.join('\n')}\n`)
    lines = []
  }
  bus.on('event', (/** @type {Message} */ { agentName, sessionId, event, receivedAt }) => {
    const { type, id, timestamp, parentId, agentId, ephemeral, data } = event
    const line = {
      ts: receivedAt,
      agent: agentName,
      session: sessionId,
      type,
      id,
      timestamp,
      parentId,
      agentId,
      ephemeral,
      data,
    }
    if (lines.push(JSON.stringify(line)) >= 100) flush()
  })

  function draw() {
    const rows = [...agents.values()]
    const cells = rows.map((row) => [
      row.name,
      row.status,
      row.tokens.toLocaleString('en-US'),
      `$${row.cost.toFixed(3)}`,
    ])
    const table = cells.map((row) => row.map((cell) => cell.padEnd(20)).join('│')).join('\n')
    screen?.stream.write(`\x1b[${rows.length + 1}F${table}\n${input.toLocaleString('en-US')} input / batch\n`)
  }
  const timers = [setInterval(flush, 100), screen && setInterval(draw, 250)]

  return {
    file,
    record: (agentName, sessionId, event) =>
      void bus.emit('event', { agentName, sessionId, event, receivedAt: Date.now() }),
    close() {
      for (const timer of timers) clearInterval(timer)
      flush()
      draw()
      return once(log.end(), 'close')
    },
  }
}

module.exports = { open }
