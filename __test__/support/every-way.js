'use strict'

// Checks that a list of events gives the same result whether it is recorded live or read from a log.

const assert = require('node:assert/strict')
const { summarize } = require('squad-observe')
const { logFile } = require('./logs.js')
const { event, observe } = require('./observer.js')

/**
 * Asserts that `pick` gives `expected` of the summary of these `[type, data, envelope]`: from a log that something
 * else wrote, live under each capture, and from the logs of those runs.
 */
async function assertEveryWay(t, events, pick, expected, options = {}) {
  const ways = Object.keys(options).length === 0 ? { foreign: await summarize(logFile(events)) } : {}
  for (const capture of ['standard', 'metadata']) {
    const { observer, log } = observe(t, { capture, retention: false, ...options })
    for (const [type, data, envelope] of events) observer.record('Ripley', 's1', event(type, data, envelope))
    ways[capture] = await observer.close()
    ways[`${capture}, read again`] = await summarize(log)
  }
  for (const [way, summary] of Object.entries(ways)) assert.deepEqual([way, pick(summary)], [way, expected])
}

/** A prompt, a turn with these events in it, and the idle event. */
const work = (...events) => [
  ['user.message', { content: 'Go.' }],
  ['assistant.turn_start'],
  ...events,
  ['session.idle'],
]

/** A call of 1,000 tokens in and 100 out, with a cost in cents if `credits` are given. */
const call = ({ credits, ...data } = {}, envelope = {}) => [
  'assistant.usage',
  { model: 'gpt-4.1', inputTokens: 1000, outputTokens: 100, copilotUsage: billed(credits), ...data },
  envelope,
]

const billed = (credits) => credits && { totalNanoAiu: credits * 1e9 }

module.exports = { assertEveryWay, billed, call, work }
