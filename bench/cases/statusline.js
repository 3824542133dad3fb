'use strict'

// The Copilot CLI's status line, on logs that grow between its runs, against the start of a bare Node.

const fs = require('node:fs')
const path = require('node:path')
const { BIN, summarizeByCommand, timed } = require('../support/commands.js')
const { CliSession } = require('../support/session.js')
const { inScratch, inTurns, printTable, printVerdict } = require('../support/turns.js')

const RUNS = 61
/** About one turn of an agent, with its call. */
const TURN = 7
const CASES = [
  { name: '0.2 MB, a new turn', megabytes: 0.2, isBilled: true, newEvents: TURN },
  { name: '20 MB, a new turn', megabytes: 20, isBilled: true, newEvents: TURN },
  { name: '20 MB at list prices, no new call', megabytes: 20, isBilled: false, newEvents: 0 },
  { name: '20 MB at list prices, a new turn', megabytes: 20, isBilled: false, newEvents: TURN },
]
const BARE = 'a bare Node'

/** @param {string} home */
async function compareIn(home) {
  const env = { HOME: home, COPILOT_HOME: home, XDG_CACHE_HOME: path.join(home, 'cache'), NO_COLOR: '1' }
  const empty = path.join(home, 'empty.js')
  fs.writeFileSync(empty, '')
  /** @param {string} log */
  const statusLine = (log) =>
    timed(
      process.execPath,
      [BIN, 'statusline'],
      env,
      JSON.stringify({ transcript_path: path.dirname(log), cwd: home }),
    )

  /** @type {Record<string, () => { ms: number }>} */
  const contenders = { [BARE]: () => ({ ms: timed(process.execPath, [empty], env).seconds * 1000 }) }
  const logs = CASES.map(({ name, megabytes, isBilled, newEvents }, index) => {
    const log = path.join(home, 'session-state', String(index), 'events.jsonl')
    const session = new CliSession(log, { isBilled }).growTo(megabytes)
    console.log(`${name}: the first run takes ${Math.round(statusLine(log).seconds * 1000)} ms`)
    contenders[name] = () => {
      session.grow(newEvents)
      return { ms: statusLine(log).seconds * 1000 }
    }
    return log
  })
  const figures = await inTurns(RUNS, contenders)
  for (const log of logs) {
    const [shown, cost] = [statusLine(log).stdout, summarizeByCommand(log).totals.estimatedCost ?? 0]
    if (Math.abs(Number(/\$([\d.]+)/.exec(shown)?.[1]) - cost) > 0.005)
      throw new Error(`${shown} should be $${cost}`)
  }
  printTable('The status line, as a whole command', figures, { ms: 'ms' })
  for (const [name, { ms }] of Object.entries(figures).filter(([each]) => each !== BARE)) {
    printVerdict(`${name}, against ${BARE}`, ms.median / figures[BARE].ms.median, 'x', { atMost: 1.5 })
  }
}

module.exports = { compare: () => inScratch(compareIn) }
