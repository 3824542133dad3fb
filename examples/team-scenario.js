'use strict'

// Four agents at work on a small shopping cart: their project, their tasks, and what a scripted
// model answers them. The tasks also make sense to a real model.

const { afterSuccess, shell, tool } = require('./offline/index.js')

/** @import { CopilotClient, SessionConfig } from '@github/copilot-sdk' */
/** @import { Script, Usage } from './offline/script.js' */
/** @import { Workspace } from './offline/workspace.js' */

const files = {
  'README.md': '# cart\n\nAdds up a shopping cart.\n',
  'src/cart.js': `exports.total = (items) => items.reduce((sum, item) => sum + item.cents, 0)\n`,
  'src/checkout.js': `const { total } = require('./cart.js')
exports.receipt = (items) => 'Total: $' + (total(items) / 100).toFixed(2)
`,
}

const CART_TEST = `const assert = require('node:assert')
const { total } = require('../src/cart.js')
assert.equal(total([]), 0)
assert.equal(total([{ cents: 250, quantity: 1 }]), 250)
`

const tasks = {
  Ripley: 'Review the design of src/cart.js. Have a sub-agent named find-callers list its callers.',
  Dallas: 'total() in src/cart.js ignores the quantity of an item. Fix it.',
  Hockney: 'Write test/cart.js, a test of src/cart.js, and run it with node.',
  Scribe: 'Describe total() in README.md.',
}
const SUBAGENT_TASK = 'List every caller of total().'

const TURN_TIMEOUT_MS = 10 * 60_000

/**
 * Made-up prices of 200, 50 and 800 credits per million fresh, cached and output tokens.
 * @param {Usage} usage
 */
function credits({ inputTokens, cacheReadTokens, outputTokens }) {
  return ((inputTokens - cacheReadTokens) * 200 + cacheReadTokens * 50 + outputTokens * 800) / 1e6
}

/**
 * Scribe's calls carry no credits, as with a provider of your own, so their cost is an estimate.
 * @param {Workspace} workspace
 * @param {number} [pace] 1 takes about ten seconds; 0 waits only for the retry.
 * @returns {Record<string, Script>}
 */
function scripts({ path }, pace = 1) {
  /** @param {number} ms The time of one step: half thinking, half streaming. */
  const taking = (ms) => ({ waitMs: (ms * pace) / 2, streamMs: (ms * pace) / 2 })
  /** @param {string} name */
  const view = (name) => tool('view', { path: path(name) })
  /** @type {(name: string, before: string, after: string) => ReturnType<typeof tool>} */
  const edit = (name, before, after) => tool('edit', { path: path(name), old_str: before, new_str: after })

  const delegate = tool('task', {
    name: 'find-callers',
    agent_type: 'explore',
    mode: 'sync',
    description: 'Find the callers',
    prompt: SUBAGENT_TASK,
  })
  const runTest = shell(`sleep ${2 * pace}; node test/cart.js`, { description: 'Run the cart test' })

  return {
    Ripley: {
      prompt: tasks.Ripley,
      defaults: { ...taking(1200), credits },
      steps: [
        { say: 'I will read the cart first.', tools: [view('src/cart.js'), view('README.md')] },
        { say: 'Its callers decide what may change.', tools: [delegate] },
        {
          ...taking(3000),
          say: 'The design holds: money stays in cents, and only the receipt formats it.',
          usage: { reasoningTokens: 640 },
        },
      ],
    },
    'find-callers': {
      prompt: SUBAGENT_TASK,
      defaults: { ...taking(1200), credits },
      steps: [
        { say: 'Searching the sources.', tools: [tool('grep', { pattern: 'total\\(' })] },
        { say: 'One file matches.', tools: [view('src/checkout.js')] },
        { say: 'The only caller is receipt() in src/checkout.js.' },
      ],
    },
    Dallas: {
      prompt: tasks.Dallas,
      defaults: { ...taking(1400), credits },
      steps: [
        { say: 'Let me see the code.', tools: [view('src/cart.js')] },
        { fail: { status: 429, retryAfterSeconds: Math.max(1, Math.round(2 * pace)) } },
        {
          say: 'Each price must be multiplied by its quantity.',
          tools: [edit('src/cart.js', 'item.cents', 'item.cents * item.quantity')],
        },
        { say: 'total() now counts quantities.' },
      ],
    },
    Hockney: {
      prompt: tasks.Hockney,
      defaults: { ...taking(1100), credits },
      steps: [
        { say: 'Looking for existing tests.', tools: [tool('glob', { pattern: '**/*.js' })] },
        {
          say: 'There are none, so I will make the folder.',
          tools: [shell('mkdir test', { description: 'Make the test folder' })],
        },
        {
          say: 'An empty cart and a single item come first.',
          tools: [tool('create', { path: path('test/cart.js'), file_text: CART_TEST })],
        },
        { say: 'Now to run it.', tools: [runTest] },
        afterSuccess({ say: 'Both cases pass.' }),
      ],
    },
    Scribe: {
      prompt: tasks.Scribe,
      defaults: taking(1500),
      steps: [
        { say: 'Reading what is there.', tools: [view('README.md')] },
        {
          say: 'One sentence will do.',
          tools: [edit('README.md', 'cart.\n', 'cart.\n\n`total(items)` returns cents.\n')],
        },
        { say: 'The README describes total().' },
      ],
    },
  }
}

/**
 * Gives each agent a session and its task, and waits for all four.
 * @param {{ createSession(config: SessionConfig & { agentName: string }): ReturnType<CopilotClient['createSession']> }} client
 *   A client that an observer has wrapped.
 * @param {SessionConfig} sessionOptions
 */
async function runTeam(client, sessionOptions) {
  await Promise.all(
    Object.entries(tasks).map(async ([agentName, prompt]) => {
      const session = await client.createSession({ ...sessionOptions, agentName })
      await session.sendAndWait({ prompt }, TURN_TIMEOUT_MS)
    }),
  )
}

module.exports = { files, runTeam, scripts }
