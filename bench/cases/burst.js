'use strict'

// Memory in one synchronous loop, during which the event loop gets no turn.

const { CONTENDERS } = require('../contenders/index.js')
const { checkLines, serve } = require('../support/measure.js')
const { freshId, loadMix } = require('../support/mix.js')
const { inChild, inTurns, printTable, printVerdict } = require('../support/turns.js')

const EVENTS = 5_000_000

/** @param {{ name: string, dir: string }} job */
async function measure({ name, dir }) {
  const mix = loadMix()
  const { file, record, close } = await CONTENDERS[name](dir)
  const [before, startedAt] = [process.memoryUsage.rss(), performance.now()]
  for (let index = 0; index < EVENTS; index++) {
    const { agent, session, event } = mix[index % mix.length]
    event.id = freshId(index)
    record(agent, session, event)
  }
  await close()
  const seconds = (performance.now() - startedAt) / 1000
  const megabytes = (process.resourceUsage().maxRSS * 1024 - before) / 1e6
  await checkLines(file, EVENTS)
  return { megabytes, seconds }
}

async function compare() {
  const names = ['ours, full', 'ours, standard']
  const figures = await inTurns(
    3,
    Object.fromEntries(names.map((name) => [name, () => inChild(__filename, { name })])),
  )
  // These take minutes, so each runs once. Only pino's synchronous mode writes during the loop.
  for (const name of ['plain JS', 'pino, sync']) {
    try {
      Object.assign(figures, await inTurns(1, { [name]: () => inChild(__filename, { name }) }))
    } catch (error) {
      if (/** @type {Error} */ (error).message !== 'out of memory') throw error
      figures[`${name}: out of memory`] = {}
    }
  }
  printTable(`${EVENTS.toLocaleString('en-US')} events in one synchronous loop, none lost`, figures, {
    megabytes: 'peak memory growth, MB',
    seconds: 'seconds',
  })
  printVerdict('memory growth', figures['ours, full'].megabytes.median, ' MB', { atMost: 64 })
}

if (require.main?.filename === __filename) serve(measure)
module.exports = { compare }
