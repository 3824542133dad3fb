'use strict'

// From an event to the frame that shows it, and what that does to the host's event loop.

const { monitorEventLoopDelay } = require('node:perf_hooks')
const { Writable } = require('node:stream')
const { setTimeout: delay } = require('node:timers/promises')
const { CONTENDERS } = require('../contenders/index.js')
const { checkLines, serve } = require('../support/measure.js')
const { asTeam, freshIds, loadMix } = require('../support/mix.js')
const { inChild, inTurns, printTable, printVerdict } = require('../support/turns.js')

const AGENTS = 50
const EVENTS_PER_MS = 5
const WARM_UP_MS = 2000
const MEASURED_MS = 8000

/** @param {{ name: string, dir: string, listens?: boolean }} job */
async function measure({ name, dir, listens }) {
  const entryAt = asTeam(loadMix(), AGENTS)
  const ids = freshIds((WARM_UP_MS + MEASURED_MS) * EVENTS_PER_MS)
  /** Each call, with the batch's input tokens up to it. @type {{ at: number, input: number }[]} */
  const calls = []
  /** @type {number[]} */
  const latencies = []
  let [input, shownInput] = [0, 0]
  /** A frame's total tells which calls it shows. @type {Writable['_write']} */
  function write(frame, _encoding, done) {
    const total = /([\d,]+) input \//.exec(frame)
    if (total) shownInput = Number(total[1].replaceAll(',', ''))
    while (calls[latencies.length]?.input <= shownInput)
      latencies.push(performance.now() - calls[latencies.length].at)
    done()
  }
  const terminal = { isTTY: true, columns: 120, rows: 70 }
  const stream = Object.assign(new Writable({ write, decodeStrings: false }), terminal)
  const onSnapshot = listens ? () => {} : undefined
  const { file, record, close } = await CONTENDERS[name](dir, { stream, onSnapshot })

  const loop = monitorEventLoopDelay({ resolution: 1 })
  const startedAt = performance.now()
  let sent = 0
  let unmeasured = -1
  while (sent < ids.length) {
    const elapsed = performance.now() - startedAt
    if (unmeasured < 0 && elapsed >= WARM_UP_MS) {
      unmeasured = calls.length
      loop.enable()
    }
    for (; sent < Math.min(elapsed * EVENTS_PER_MS, ids.length); sent++) {
      const { agent, session, event } = entryAt(sent)
      event.id = ids[sent]
      if (event.type === 'assistant.usage')
        calls.push({ at: performance.now(), input: (input += event.data.inputTokens) })
      record(agent, session, event)
    }
    await delay(1)
  }
  loop.disable()
  await close()
  await checkLines(file, sent)
  if (shownInput !== input) throw new Error(`the last frame shows ${shownInput} input tokens of ${input}`)
  const sorted = latencies.slice(unmeasured).toSorted((a, b) => a - b)
  return {
    frame: sorted[Math.floor(sorted.length * 0.99)],
    loop: loop.percentile(99) / 1e6,
    worst: loop.max / 1e6,
  }
}

async function compare() {
  const figures = await inTurns(5, {
    'ours, full': () => inChild(__filename, { name: 'ours, full' }),
    'with a snapshot listener': () => inChild(__filename, { name: 'ours, full', listens: true }),
    'plain JS': () => inChild(__filename, { name: 'plain JS' }),
  })
  printTable(`${AGENTS} agents, ${EVENTS_PER_MS},000 events a second, with the live table`, figures, {
    frame: 'event to frame, p99 ms',
    loop: 'loop delay, p99 ms',
    worst: 'loop delay, worst ms',
  })
  const [ours, plain] = [figures['ours, full'], figures['plain JS']]
  printVerdict('event to frame at p99', ours.frame.median, ' ms', { atMost: 350 })
  printVerdict('loop delay at p99 against plain JS', ours.loop.median / plain.loop.median, 'x', { atMost: 1 })
  printVerdict('loop delay at worst against plain JS', ours.worst.median / plain.worst.median, 'x', {
    atMost: 1,
  })
}

if (require.main?.filename === __filename) serve(measure)
module.exports = { compare }
