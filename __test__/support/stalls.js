'use strict'

// Ways to hold up an agent on the real SDK, one agent each.

const { defineTool } = require('@github/copilot-sdk')
const { shell, tool } = require('../../examples/offline/index.js')
const { delegation } = require('./sdk.js')

/** Longer than any test, so that a stall lasts until the test ends it. */
const STALL_MS = 600_000
const CHAPTERS = 40
const UNTIL_THE_WORKSPACE_GOES =
  process.platform === 'win32'
    ? 'while (Test-Path chapter-0.md) { Start-Sleep -Milliseconds 200 }'
    : 'while [ -e chapter-0.md ]; do sleep 0.2; done'

const files = Object.fromEntries(
  Array.from({ length: CHAPTERS }, (_, n) => [`chapter-${n}.md`, `# Chapter ${n}\n`]),
)

const nth = (count, type) => ({ count, type })
const promptOf = (name) => `Play the part of "${name}".`

/**
 * The scenarios by agent name. Each has the `cause` of its first diagnostic (model-labelled, from what the script
 * does; null for none), a `script`, and the event that the stall has `begunBy`. It may also have `session` options,
 * a `mode`, a `subagent` with a script of its own, and `keepsSending` if its events go on during the stall.
 */
function stallScenarios(workspace) {
  const stepMs = 20
  const nearlyFull = { inputTokens: 126_000 }
  const stall = () => new Promise(() => {})
  const read = (n) => tool('view', { path: workspace.path(`chapter-${n % CHAPTERS}.md`) })

  return {
    'unapproved-write': {
      cause: 'permission',
      begunBy: nth(1, 'permission.requested'),
      script: {
        steps: [{ tools: [tool('create', { path: workspace.path('LICENSE'), file_text: 'MIT\n' })] }],
      },
      session: { onPermissionRequest: stall },
    },
    'open-question': {
      cause: 'user_input',
      begunBy: nth(1, 'user_input.requested'),
      script: {
        steps: [
          { tools: [read(0)] },
          {
            tools: [tool('ask_user', { question: 'Tabs or spaces?', choices: ['Tabs', 'Spaces'] })],
          },
        ],
      },
      session: { onUserInputRequest: stall },
    },
    // The quick read's completion is held back until the host's own tool returns.
    'slow-deploy': {
      cause: 'tool',
      begunBy: nth(1, 'external_tool.requested'),
      script: { steps: [{ tools: [read(0), tool('deploy', { target: 'staging' })] }] },
      session: {
        tools: [
          defineTool('deploy', {
            description: 'Deploy the project',
            parameters: { type: 'object', properties: { target: { type: 'string' } } },
            handler: stall,
          }),
        ],
      },
    },
    // The tool call returns at once and the turn ends, but the session stays busy. The command ends with the workspace.
    'background-build': {
      cause: 'tool',
      begunBy: nth(2, 'assistant.turn_end'),
      script: {
        steps: [
          { tools: [shell(UNTIL_THE_WORKSPACE_GOES, { mode: 'async' })] },
          { say: 'The build is running.' },
        ],
      },
    },
    'trickling-answer': {
      cause: 'model',
      begunBy: nth(10, 'assistant.message_delta'),
      script: { steps: [{ say: 'and so on '.repeat(4000), streamMs: STALL_MS }] },
      keepsSending: true,
    },
    'overloaded-provider': {
      cause: 'retry',
      begunBy: nth(1, 'model.call_failure'),
      script: {
        steps: [{ tools: [read(0)] }, { fail: { status: 503, retryAfterSeconds: 60 } }],
      },
    },
    // The context passes both thresholds at once, so the turn waits for an automatic compaction.
    'full-context': {
      cause: 'compaction',
      begunBy: nth(1, 'session.compaction_start'),
      script: {
        steps: [0, 1, 2].map((n) => ({ tools: [read(n)], usage: n > 0 ? nearlyFull : {} })),
        compaction: { say: '<overview>Some chapters read.</overview>', waitMs: STALL_MS },
      },
    },
    'same-failure': {
      cause: 'loop',
      begunBy: nth(15, 'assistant.usage'),
      script: { steps: [{ tools: [shell('cat missing.lock')], waitMs: stepMs, forever: true }] },
      keepsSending: true,
    },
    'blocked-autopilot': {
      cause: 'loop',
      begunBy: nth(5, 'assistant.usage'),
      script: {
        steps: [{ say: 'I am blocked: I have no access.', waitMs: stepMs, forever: true }],
      },
      mode: 'autopilot',
    },
    'steady-reader': {
      cause: 'working',
      begunBy: nth(15, 'assistant.usage'),
      script: { steps: ({ index }) => ({ tools: [read(index)], waitMs: stepMs }) },
      keepsSending: true,
    },
    // The host's hook hangs after the last answer: no model call, tool or question is open.
    'hung-hook': {
      cause: 'silent',
      begunBy: nth(1, 'assistant.turn_end'),
      script: { steps: [{ say: 'That is all.' }] },
      session: { hooks: { onAgentStop: stall } },
    },
    'waiting-parent': {
      cause: 'model',
      begunBy: nth(2, 'model.call_start'),
      script: { steps: [delegation('deep-thinker', promptOf('deep-thinker'))] },
      subagent: { name: 'deep-thinker', script: { steps: [{ say: 'Yes.', waitMs: STALL_MS }] } },
    },
    // Its session stays open and idle while the others stall.
    'quick-answer': {
      cause: null,
      begunBy: nth(1, 'session.idle'),
      script: { steps: [{ say: 'Nothing to do.' }] },
    },
  }
}

/** The scripts of these scenarios and of their sub-agents, each under its agent's prompt. */
function scriptsOf(scenarios) {
  const parts = Object.entries(scenarios).flatMap(([name, { script, subagent }]) =>
    subagent ? [{ name, script }, subagent] : [{ name, script }],
  )
  return Object.fromEntries(parts.map(({ name, script }) => [name, { ...script, prompt: promptOf(name) }]))
}

module.exports = { files, promptOf, scriptsOf, stallScenarios }
