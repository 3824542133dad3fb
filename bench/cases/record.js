'use strict'

// What an event costs the JS thread, and how many a second reach the file.

const { setImmediate: nextTurn } = require('node:timers/promises')
const { CONTENDERS } = require('../contenders/index.js')
const { checkLines, serve, threadMs } = require('../support/measure.js')
const { asTeam, freshIds, loadMix } = require('../support/mix.js')
const { inChild, inTurns, mapValues, printTable, printVerdict } = require('../support/turns.js')

const EVENTS = 300_000
const WARM_UP = 30_000
/** The loop gets a turn this often, or a contender that writes from it could never write. */
const EVENTS_PER_TURN = 100

/** @param {{ name: string, dir: string, events: number, agents?: number }} job */
async function measure({ name, dir, events, agents }) {
  const mix = loadMix()
  const entryAt = agents ? asTeam(mix, agents) : (/** @type {number} */ index) => mix[index % mix.length]
  const ids = freshIds(WARM_UP + events)
  const { file, record, close } = await CONTENDERS[name](dir)

  /** @param {number} from @param {number} to */
  async function feed(from, to) {
    for (let turn = from; turn < to; turn += EVENTS_PER_TURN) {
      feedOneTurn(turn)
      await nextTurn()
    }
  }
  /** @param {number} from */
  function feedOneTurn(from) {
    for (let index = from; index < from + EVENTS_PER_TURN; index++) {
      const { agent, session, event } = entryAt(index)
      event.id = ids[index]
      record(agent, session, event)
    }
  }

  await feed(0, WARM_UP)
  await new Promise((resolve) => setTimeout(resolve, 500))
  const [startedAt, threadAtStart] = [performance.now(), threadMs()]
  await feed(WARM_UP, WARM_UP + events)
  await close()
  const [ms, cpuMs] = [performance.now() - startedAt, threadMs() - threadAtStart]
  const bytes = await checkLines(file, WARM_UP + events)
  return {
    ms,
    microseconds: (cpuMs * 1000) / events,
    thousands: events / ms,
    bytes: bytes / (WARM_UP + events),
  }
}

async function compare() {
  const figures = await inTurns(
    5,
    mapValues(CONTENDERS, (_, name) => () => inChild(__filename, { name, events: EVENTS })),
  )
  printTable(`Recording ${EVENTS.toLocaleString('en-US')} events, up to the last byte written`, figures, {
    microseconds: 'JS-thread µs/event',
    thousands: 'thousand events/s',
    bytes: 'bytes/line',
  })

  const major = Number.parseInt(process.versions.node)
  const [cpu, speed] = major >= 24 ? [0.7, 1.3] : [0.3, 2.5]
  const hasTargets = major === 20 || major >= 24
  const plain = figures['plain JS']
  const pino = Math.max(
    ...Object.entries(figures).map(([name, row]) => (name.startsWith('pino') ? row.thousands.median : 0)),
  )
  for (const name of ['ours, full', 'ours, standard']) {
    const { microseconds, thousands } = figures[name]
    const isJudged = hasTargets && name === 'ours, full'
    printVerdict(
      `${name}: JS-thread time against plain JS`,
      microseconds.median / plain.microseconds.median,
      'x',
      isJudged ? { atMost: cpu } : major === 20 ? { atMost: 0.2 } : undefined,
    )
    printVerdict(
      `${name}: throughput against plain JS`,
      thousands.median / plain.thousands.median,
      'x',
      isJudged ? { atLeast: speed } : undefined,
    )
    printVerdict(
      `${name}: throughput against pino at its fastest`,
      thousands.median / pino,
      'x',
      isJudged && major === 20 ? { atLeast: 3 } : undefined,
    )
  }
}

if (require.main?.filename === __filename) serve(measure)
module.exports = { compare }
