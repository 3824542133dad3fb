'use strict'

const { execFileSync } = require('node:child_process')
const { needs } = require('./needs.js')
const { closeAndReread, observe, readEvents } = require('./observer.js')
const { pluck } = require('./values.js')

const hasJq = !needs('jq').skip

/** Records the events under `full` capture, and checks that our own reader takes the log, and jq if it is installed. */
async function recorded(t, ...events) {
  const { observer, record, log } = observe(t, { capture: 'full' })
  record(...events)
  const summary = await closeAndReread(observer)
  if (hasJq) execFileSync('jq', ['empty', log])
  const lines = readEvents(log)
  return { ...summary, data: pluck(lines, 'data'), lines }
}

module.exports = { recorded }
