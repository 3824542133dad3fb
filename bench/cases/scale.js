'use strict'

// Ten times the work should take about ten times as long.

const path = require('node:path')
const { summarizeByCommand, writeLog } = require('../support/commands.js')
const { inChild, inScratch, inTurns, printTable, printVerdict } = require('../support/turns.js')

/** @param {{ events: number, agents?: number }} job */
function recording(job) {
  return async () => ({
    seconds: (await inChild(require.resolve('./record.js'), { name: 'ours, full', ...job })).ms / 1000,
  })
}

/** @param {string} dir */
async function compareIn(dir) {
  /** @param {number} megabytes */
  async function summarizing(megabytes) {
    const log = await writeLog(path.join(dir, String(megabytes)), megabytes)
    return () => ({ seconds: summarizeByCommand(log).seconds })
  }
  const pairs = {
    events: {
      '100,000 events': recording({ events: 100_000 }),
      '1,000,000 events': recording({ events: 1_000_000 }),
    },
    agents: {
      '50 agents, 2,000 events each': recording({ events: 100_000, agents: 50 }),
      '500 agents, 2,000 events each': recording({ events: 1_000_000, agents: 500 }),
    },
    file: { 'summary of 100 MB': await summarizing(100), 'summary of 1,000 MB': await summarizing(1000) },
  }
  const figures = await inTurns(3, Object.assign({}, ...Object.values(pairs)))
  printTable('Ten times the work', figures, { seconds: 'seconds' })
  for (const [what, pair] of Object.entries(pairs)) {
    const [small, large] = Object.keys(pair).map((name) => figures[name].seconds.median)
    printVerdict(`ten times the ${what}`, large / small, 'x', { atMost: 12 })
  }
}

module.exports = { compare: () => inScratch(compareIn) }
