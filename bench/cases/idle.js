'use strict'

// What an observer costs while its agents do nothing.

const { setTimeout: delay } = require('node:timers/promises')
const { CONTENDERS } = require('../contenders/index.js')
const { serve } = require('../support/measure.js')
const { loadMix } = require('../support/mix.js')
const { inChild, inTurns, printTable, printVerdict } = require('../support/turns.js')

const IDLE_MS = 5000

/** @param {{ name: string, dir: string }} job */
async function measure({ name, dir }) {
  const { record, close } = await CONTENDERS[name](dir)
  for (const { agent, session, event } of loadMix()) record(agent, session, event)
  await delay(1000)
  const before = process.cpuUsage()
  await delay(IDLE_MS)
  const { user, system } = process.cpuUsage(before)
  await close()
  return { percent: (user + system) / IDLE_MS / 10 }
}

async function compare() {
  const names = ['ours, standard', 'plain JS']
  const figures = await inTurns(
    3,
    Object.fromEntries(names.map((name) => [name, () => inChild(__filename, { name })])),
  )
  printTable('Idle, the whole process', figures, { percent: '% of a core' })
  printVerdict('an idle observer', figures['ours, standard'].percent.median, '%', { atMost: 0.2 })
}

if (require.main?.filename === __filename) serve(measure)
module.exports = { compare }
