// What the tests of Claude's SDKs share: an offline runtime with an observer, and the bill to hold it to.

import assert from 'node:assert/strict'
import { query } from '@anthropic-ai/claude-agent-sdk'
import { startOffline, tool } from '../../examples/offline/claude/index.js'
import { observe, readEvents } from '../support/observer.js'
import { collect } from '../support/values.js'

export const bash = (command) => tool('Bash', { command })

/** A sub-agent whose name is also its prompt. */
export const agent = (name, { isBackground = false } = {}) =>
  tool('Agent', {
    description: name,
    prompt: name,
    subagent_type: 'general-purpose',
    run_in_background: isBackground,
  })

/** `options` are the observer's, or a function that makes them from the workspace. */
export async function start(t, scenario, options = {}) {
  const offline = await startOffline(scenario)
  t.after(() => offline.close())
  const own = typeof options === 'function' ? options(offline.workspace) : options
  const observed = observe(t, { capture: 'full', ...own })
  const wrapped = observed.observer.wrap(query, 'Coder')
  const ask = (prompt, more) => wrapped({ prompt, options: { ...offline.queryOptions, ...more } })
  return {
    ...offline,
    ...observed,
    ask,
    run: (prompt, more) => collect(ask(prompt, more)),
    /** The events logged so far, or those whose type is `claude.` and this. */
    async logged(type) {
      await observed.observer.flush()
      return readEvents(observed.log).filter((event) => !type || event.type === `claude.${type}`)
    },
  }
}

export function assertBilled(metrics, { usd, ...counts }) {
  assert.deepEqual(Object.fromEntries(Object.keys(counts).map((key) => [key, metrics[key]])), counts)
  assertDollars(metrics.estimatedCost, usd)
}

/** The runtime adds dollars up as floats. */
export function assertDollars(actual, expected) {
  assert.ok(Math.abs(actual - expected) < 1e-9, `$${actual} should be $${expected}`)
}

/**
 * Stops an agent as the engine would, without the need of any of Claude's figures: it records a Copilot call that is
 * over any budget of these tests.
 */
export function overspend(observer, agentName, session) {
  observer.record(agentName, session, {
    type: 'assistant.usage',
    data: { copilotUsage: { totalNanoAiu: 1e13 } },
  })
}
