'use strict'

// A coordinator: it gives each member of a team a task, and takes up what a crash cut off.
// index.js starts it in a project, and passes what it needs to reach the scripted model.

const fs = require('node:fs')
const path = require('node:path')
const { CopilotClient, approveAll } = require('@github/copilot-sdk')
const { createObserver } = require('squad-observe')

/** @import { CopilotSession, SessionConfig } from '@github/copilot-sdk' */

const { clientOptions, provider, dir, batchId } = JSON.parse(process.argv[2])

// The client wrapper. A restart reopens the batch, so its totals and budgets carry on.
const budget = { perAgentUsd: 0.25, action: /** @type {const} */ ('abort') }
const observer = createObserver({ dir, batchId, budget })
observer.on('budget', ({ message }) => console.log(message))
const client = observer.wrap(new CopilotClient(clientOptions))

/**
 * Agents from charters, each with its own model and tools.
 * @param {string} agentName
 * @returns {SessionConfig & { agentName: string }}
 */
function configOf(agentName) {
  const charter = fs.readFileSync(`.squad/agents/${agentName.toLowerCase()}/charter.md`, 'utf8')
  const field = (/** @type {string} */ name) => charter.match(`\\*\\*${name}:\\*\\* (.+)`)?.[1]
  return {
    agentName,
    provider,
    streaming: true,
    model: field('Model'),
    availableTools: field('Tools')?.split(', '),
    systemMessage: { mode: 'append', content: charter },
    onPermissionRequest: approveAll,
    // A hook: only the coordinator spawns agents.
    hooks: {
      onPreToolUse: ({ toolName }) =>
        toolName === 'task'
          ? { permissionDecision: 'deny', permissionDecisionReason: 'Members may not spawn agents.' }
          : undefined,
    },
    // Skills, and an MCP server.
    skillDirectories: [path.resolve('.squad/skills')],
    mcpServers: {
      tracker: { command: process.execPath, args: [path.join(__dirname, 'tracker.js')], tools: ['*'] },
    },
  }
}

/** @param {string} agentName @param {CopilotSession} session @param {string} prompt */
async function work(agentName, session, prompt) {
  const answer = await session.sendAndWait({ prompt })
  if (answer?.data.content) console.log(`${agentName}: ${answer.data.content}`)
  await session.disconnect()
}

/** @param {string} agentName @param {string} task */
async function spawn(agentName, task) {
  await work(agentName, await client.createSession(configOf(agentName)), task)
}

async function main() {
  // Session management. The reopened batch knows who was at work when the last run died.
  await observer.flush()
  const { interruptedSessions } = observer.snapshot()
  for (const { agentName, sessionId } of interruptedSessions) {
    console.log(`${agentName} was interrupted, and is resumed.`)
    await work(agentName, await client.resumeSession(sessionId, configOf(agentName)), 'Carry on.')
  }
  if (interruptedSessions.length > 0) return

  await Promise.all([spawn('Dallas', 'Triage CART-7.'), spawn('Hockney', 'Find the flaky test.')])
  await spawn('Ripley', 'Fix the cart total.')
}

main().finally(async () => {
  await client.stop()
  await observer.close()
})
