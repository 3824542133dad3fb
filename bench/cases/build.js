'use strict'

// What the `build` option adds to the cost of recording.

const { setImmediate: nextTurn } = require('node:timers/promises')
const { createObserver } = require('squad-observe')
const { cpuMsOf, serve } = require('../support/measure.js')
const { freshIds, loadMix } = require('../support/mix.js')
const { inChild, inTurns, printTable, printVerdict } = require('../support/turns.js')

const EVENTS = 300_000

/** @param {{ dir: string, isBuild: boolean }} job */
async function measure({ dir, isBuild }) {
  const [mix, ids] = [loadMix(), freshIds(EVENTS)]
  const observer = createObserver({ enabled: true, strict: true, dir, ...(isBuild && { build: {} }) })
  const ms = await cpuMsOf(async () => {
    for (let index = 0; index < EVENTS; index++) {
      const { agent, session, event } = mix[index % mix.length]
      event.id = ids[index]
      observer.record(agent, session, event)
      if (index % 100 === 0) await nextTurn()
    }
    const { build } = await observer.close()
    if (isBuild !== (build !== undefined)) throw new Error('The option had no effect')
  })
  return { ms }
}

async function compare() {
  const figures = await inTurns(5, {
    off: () => inChild(__filename, { isBuild: false }),
    on: () => inChild(__filename, { isBuild: true }),
  })
  printTable(`${EVENTS.toLocaleString('en-US')} events with the \`build\` option`, figures, { ms: 'CPU ms' })
  printVerdict('on against off', figures.on.ms.median / figures.off.ms.median, 'x', { atMost: 1.5 })
}

if (require.main?.filename === __filename) serve(measure)
module.exports = { compare }
