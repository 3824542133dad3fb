'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { describe, it } = require('node:test')
const { shell, tool } = require('../../examples/offline/index.js')
const { runJson } = require('../support/command.js')
const { closeAndReread, until } = require('../support/observer.js')
const { receiver } = require('../support/receivers.js')
const { delegation, onRealSdk } = require('../support/sdk.js')
const { pluck } = require('../support/values.js')

const files = {
  'skills/review/SKILL.md': '---\nname: review\ndescription: Reviews code\n---\nMind the quokka.\n',
}
const nothing = shell('exit 0', { description: 'Nothing' })
const scripts = (workspace) => ({
  lead: {
    prompt: 'Use everything',
    steps: [
      { tools: [tool('skill', { skill: 'review' })] },
      { tools: ['CART-7', 'quokka'].map((key) => tool('tracker-get_ticket', { key })) },
      { tools: [tool('create', { path: workspace.path('new.txt'), file_text: 'x' })] },
      { tools: [tool('ask_user', { question: 'Which one?' })] },
      delegation('check', 'Check it', 'sync', 'reviewer'),
      ({ messages }) => ({ say: messages.find(({ text }) => text.includes('The left one'))?.text }),
    ],
  },
  check: { prompt: 'Check it', steps: [{ tools: [nothing] }, { say: 'Fine.' }] },
  shell: { prompt: 'Use the shell', steps: [{ tools: [nothing] }, { waitMs: 600_000 }] },
})
const server = (...args) => ({ type: 'local', command: process.execPath, args, tools: ['*'] })
const denyShell = ({ toolName }) =>
  toolName === nothing.name
    ? { permissionDecision: 'deny', permissionDecisionReason: 'No quokka.' }
    : undefined

describe('hooks, skills, MCP servers and custom agents on the real SDK', () => {
  for (const capture of ['standard', 'metadata']) {
    it(`work as the caller wrote them, and are in the summary and the trace under ${capture} capture`, async (t) => {
      const { observer, offline, client, spawn, warnings, log } = await onRealSdk(t, {
        files,
        scripts,
        capture,
      })
      const session = await spawn('Ripley', {
        agent: 'lead',
        customAgents: ['lead', 'reviewer'].map((name) => ({ name, description: name, prompt: 'Work.' })),
        skillDirectories: [offline.workspace.path('skills')],
        mcpServers: {
          tracker: server(require.resolve('../../examples/coordinator/tracker.js')),
          broken: server('-e', '0'),
        },
        hooks: { onPreToolUse: denyShell },
        onPermissionRequest: ({ kind }) =>
          kind === 'write' ? { kind: 'reject', feedback: 'No.' } : { kind: 'approve-once' },
        onUserInputRequest: () => ({ answer: 'The left one', wasFreeform: true }),
      })
      assert.match((await session.sendAndWait({ prompt: 'Use everything' })).data.content, /The left one/)
      await client.stop()
      const { agents, sessions } = await closeAndReread(observer)
      const [row] = sessions
      const text = (words) => (capture === 'metadata' ? null : words)

      assert.deepEqual(
        agents.map(({ agentName, customAgent, status }) => [agentName, customAgent, status]),
        [
          ['Ripley', 'lead', 'completed'],
          ['check', 'reviewer', 'completed'],
        ],
      )
      assert.deepEqual(row.skills, [{ name: 'review', invocations: 1 }])
      assert.equal(row.hooks.find(({ name }) => name === 'preToolUse').runs, 6)
      assert.deepEqual(
        row.denials.map(({ subagentName, tool: name, by }) => [subagentName, name, by]),
        [
          [null, 'create', 'permission'],
          ['check', nothing.name, 'hook'],
        ],
      )
      assert.equal(row.denials[1].message, text('Denied by preToolUse hook: No quokka.'))
      const { broken, tracker } = Object.fromEntries(row.mcpServers.map((each) => [each.name, each]))
      assert.deepEqual([broken.status, tracker.status], ['failed', 'connected'])
      const lastError = text("MCP server 'tracker': There is no ticket quokka.")
      assert.deepEqual(tracker.tools, [{ name: 'get_ticket', calls: 2, failures: 1, lastError }])
      assert.deepEqual(pluck(warnings, 'code'), ['mcp_server_down'])
      assert.equal(fs.readFileSync(log, 'utf8').includes('quokka'), capture !== 'metadata')

      const collector = await receiver(t)
      await runJson(['export', log, '--otlp', collector.url])
      const spans = collector.spans()
      const having = (key) =>
        spans
          .filter(({ attributes }) => key in attributes)
          .map(({ name, attributes }) => `${name}: ${attributes[key]}`)
          .toSorted()
      assert.deepEqual(having('squad.custom_agent'), [
        'invoke_agent Ripley: lead',
        'invoke_agent check: reviewer',
      ])
      assert.deepEqual(having('squad.mcp.server'), Array(2).fill('execute_tool tracker-get_ticket: tracker'))
      assert.deepEqual(having('squad.skill.name'), ['invoke_skill review: review'])
      assert.deepEqual(
        having('error.type'),
        [
          `execute_tool ${nothing.name}: denied by a hook`,
          'execute_tool create: denied',
          'execute_tool tracker-get_ticket: failed',
        ].toSorted(),
      )
      assert.equal(spans.filter(({ name }) => name === 'run_hook preToolUse').length, 6)
      const ids = new Set(spans.map(({ id }) => id))
      assert.equal(spans.filter(({ parent }) => !ids.has(parent)).length, 1)
    })
  }

  it('shows a denial in the status', async (t) => {
    const { observer, spawn } = await onRealSdk(t, { scripts })
    await (await spawn('Ripley', { hooks: { onPreToolUse: denyShell } })).send({ prompt: 'Use the shell' })
    await until(() => observer.snapshot().agents[0]?.activity === `${nothing.name} was denied by a hook`)
  })

  for (const [handler, name] of [
    ['onUserPromptSubmitted', 'userPromptSubmitted'],
    ['onPreToolUse', 'preToolUse'],
  ]) {
    it(`names a ${name} hook that hangs`, async (t) => {
      const { observer, spawn, diagnostics } = await onRealSdk(t, { scripts, slowAfterMs: 400 })
      const session = await spawn('Ripley', { hooks: { [handler]: () => new Promise(() => {}) } })
      await session.send({ prompt: 'Use the shell' })
      const { cause } = await until(() =>
        diagnostics.find(({ message }) => message.includes(`its ${name} hook`)),
      )
      await observer.flush()
      assert.deepEqual([cause, observer.snapshot().agents[0].activity], ['silent', `${name} hook`])
    })
  }
})
