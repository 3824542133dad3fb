'use strict'

// A coordinator for a test to kill. Its session shuts down in good order, is resumed, and then stalls.

const { CopilotClient, approveAll } = require('@github/copilot-sdk')
const { createObserver } = require('squad-observe')

process.once('message', async ({ dir, clientOptions, sessionOptions }) => {
  const observer = createObserver({ enabled: true, strict: true, dir, batchId: 'crashed' })
  const client = observer.wrap(new CopilotClient(clientOptions))
  const config = { ...sessionOptions, onPermissionRequest: approveAll, agentName: 'Ripley' }
  const first = await client.createSession(config)
  await first.sendAndWait({ prompt: 'Crash later' })
  await first.disconnect()
  const second = await client.resumeSession(first.sessionId, config)
  await second.send({ prompt: 'Go on' })
  process.send(second.sessionId)
})
