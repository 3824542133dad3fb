'use strict'

// Ways to hold up an agent on the real SDK, one agent each.

const { setTimeout: sleep } = require('node:timers/promises')
const { CopilotClient, approveAll, defineTool } = require('@github/copilot-sdk')
const { startOffline, tool } = require('../../examples/offline/index.js')

const TURN_TIMEOUT_MS = 10 * 60_000
const CHAPTERS = 40

const files = Object.fromEntries(
  Array.from({ length: CHAPTERS }, (_, n) => [`chapter-${n}.md`, `# Chapter ${n}\n`]),
)

const bash = (command, more) => tool('bash', { command, description: 'Run a command', ...more })
const promptOf = (name) => `Play the part of "${name}".`

/**
 * The scenarios by agent name. Each has the `cause` of its first diagnostic (model-labelled, from
 * what the script does; null for none), a `script`, and perhaps `session` options, a `subagent`
 * with a script of its own, and a `run` that does more than send the prompt.
 *
 * Every stall lasts three times `slowAfterMs`, and a short step a twentieth of it.
 */
function stallScenarios(slowAfterMs, workspace) {
  const stallMs = 3 * slowAfterMs
  const stallSeconds = Math.ceil(stallMs / 1000)
  const stepMs = slowAfterMs / 20
  const nearlyFull = { inputTokens: 126_000 }
  const stall = () => sleep(stallMs)
  const read = (n) => tool('view', { path: workspace.path(`chapter-${n % CHAPTERS}.md`) })
  const abortLater = async (session, prompt) => {
    await session.send({ prompt })
    await stall()
    await session.abort()
  }

  return {
    'unapproved-write': {
      cause: 'permission',
      script: {
        steps: [{ tools: [tool('create', { path: workspace.path('LICENSE'), file_text: 'MIT\n' })] }],
      },
      session: { onPermissionRequest: (...request) => stall().then(() => approveAll(...request)) },
    },
    'open-question': {
      cause: 'user_input',
      script: {
        steps: [
          { tools: [read(0)] },
          {
            tools: [tool('ask_user', { question: 'Tabs or spaces?', choices: ['Tabs', 'Spaces'] })],
          },
        ],
      },
      session: { onUserInputRequest: () => sleep(stallMs, { answer: 'Tabs', wasFreeform: false }) },
    },
    // The quick read's completion is held back until the host's own tool returns.
    'slow-deploy': {
      cause: 'tool',
      script: { steps: [{ tools: [read(0), tool('deploy', { target: 'staging' })] }] },
      session: {
        tools: [
          defineTool('deploy', {
            description: 'Deploy the project',
            parameters: { type: 'object', properties: { target: { type: 'string' } } },
            handler: () => sleep(stallMs, 'Deployed.'),
          }),
        ],
      },
    },
    // The tool call returns at once and the turn ends, but the session stays busy.
    'background-build': {
      cause: 'tool',
      script: {
        steps: [
          { tools: [bash(`sleep ${stallSeconds} && echo built`, { mode: 'async' })] },
          { say: 'The build is running.' },
        ],
      },
    },
    'trickling-answer': {
      cause: 'model',
      script: { steps: [{ say: 'and so on '.repeat(20), streamMs: stallMs }] },
    },
    'overloaded-provider': {
      cause: 'retry',
      script: {
        steps: [{ tools: [read(0)] }, { fail: { status: 503, retryAfterSeconds: stallSeconds } }],
      },
    },
    // The context passes both thresholds at once, so the turn waits for an automatic compaction.
    'full-context': {
      cause: 'compaction',
      script: {
        steps: [0, 1, 2].map((n) => ({ tools: [read(n)], usage: n > 0 ? nearlyFull : {} })),
        compaction: { say: '<overview>Some chapters read.</overview>', waitMs: stallMs },
      },
    },
    'same-failure': {
      cause: 'loop',
      script: { steps: [{ tools: [bash('cat missing.lock')], waitMs: stepMs, forever: true }] },
      run: abortLater,
    },
    'blocked-autopilot': {
      cause: 'loop',
      script: {
        steps: [{ say: 'I am blocked: I have no access.', waitMs: stepMs, forever: true }],
      },
      run: async (session, prompt) => {
        await session.rpc.mode.set({ mode: 'autopilot' })
        await abortLater(session, prompt)
      },
    },
    'steady-reader': {
      cause: 'working',
      script: { steps: ({ index }) => ({ tools: [read(index)], waitMs: 2 * stepMs }) },
      run: abortLater,
    },
    // The host's hook hangs after the last answer: no model call, tool or question is open.
    'hung-hook': {
      cause: 'silent',
      script: { steps: [{ say: 'That is all.' }] },
      session: { hooks: { onAgentStop: stall } },
    },
    'waiting-parent': {
      cause: 'model',
      script: {
        steps: [
          {
            tools: [
              tool('task', {
                name: 'deep-thinker',
                agent_type: 'explore',
                mode: 'sync',
                description: 'Think it over',
                prompt: promptOf('deep-thinker'),
              }),
            ],
          },
        ],
      },
      subagent: { name: 'deep-thinker', script: { steps: [{ say: 'Yes.', waitMs: stallMs }] } },
    },
    // Its session stays open and idle while the others stall.
    'quick-answer': { cause: null, script: { steps: [{ say: 'Nothing to do.' }] } },
  }
}

/** Runs every scenario at once through `observer.wrap`, and resolves to the scenarios. */
async function provokeStalls(observer, slowAfterMs) {
  let scenarios
  const offline = await startOffline({
    files,
    scripts(workspace) {
      scenarios = stallScenarios(slowAfterMs, workspace)
      const parts = Object.entries(scenarios).flatMap(([name, { script, subagent }]) =>
        subagent ? [{ name, script }, subagent] : [{ name, script }],
      )
      return Object.fromEntries(
        parts.map(({ name, script }) => [name, { ...script, prompt: promptOf(name) }]),
      )
    },
  })
  const client = observer.wrap(new CopilotClient(offline.clientOptions))
  try {
    // All sessions exist before any clock starts, so that their start-up is nobody's stall.
    const agents = await Promise.all(
      Object.entries(scenarios).map(async ([agentName, { session: options, run }]) => {
        const config = { ...offline.sessionOptions, ...options, agentName }
        return { session: await client.createSession(config), prompt: promptOf(agentName), run }
      }),
    )
    await Promise.all(
      agents.map(({ session, prompt, run }) =>
        run ? run(session, prompt) : session.sendAndWait({ prompt }, TURN_TIMEOUT_MS),
      ),
    )
  } finally {
    await client.stop()
    await offline.close()
  }
  return scenarios
}

module.exports = { provokeStalls, stallScenarios }
