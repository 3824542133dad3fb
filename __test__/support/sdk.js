'use strict'

// An observer beside the real SDK and a scripted model, all ended with the test.

const { CopilotClient } = require('@github/copilot-sdk')
const { startOffline, tool } = require('../../examples/offline/index.js')
const { observe } = require('./observer.js')

/** `options` are the observer's. `newClient` gives a client that is not wrapped. */
async function onRealSdk(t, { scripts, files, ...options }) {
  const offline = await startOffline({ scripts, files })
  const clients = []
  t.after(async () => {
    await Promise.all(clients.map((client) => client.forceStop()))
    await offline.close()
  })
  const newClient = () => clients[clients.push(new CopilotClient(offline.clientOptions)) - 1]
  const observed = observe(t, options)
  const client = observed.observer.wrap(newClient())
  const spawn = (agentName, config) =>
    client.createSession({ ...offline.sessionOptions, agentName, ...config })
  return { ...observed, offline, client, newClient, spawn }
}

/** A step of a script that hands `prompt` to the sub-agent `name`. */
const delegation = (name, prompt, mode = 'sync', type = 'explore') => ({
  tools: [tool('task', { name, agent_type: type, mode, description: 'Help out', prompt })],
})

module.exports = { delegation, onRealSdk }
