'use strict'

// Runs the real Copilot SDK or CLI with no account and no network. README.md shows how.

const path = require('node:path')
const { approveAll } = require('@github/copilot-sdk')
const { startModel } = require('./model.js')
const { afterSuccess, shell, tool } = require('./script.js')
const { createWorkspace } = require('./workspace.js')

/** @import { CopilotClientOptions, SessionConfig } from '@github/copilot-sdk' */
/** @import { Script } from './script.js' */
/** @import { Workspace } from './workspace.js' */

const MODEL = 'gpt-4.1'

/**
 * Client options under which the runtime connects to nothing but a session's own provider.
 * @param {Workspace} workspace
 * @satisfies {(workspace: Workspace) => CopilotClientOptions}
 */
const offlineClientOptions = (workspace) => ({
  useLoggedInUser: false,
  baseDirectory: path.join(workspace.home, '.copilot'),
  workingDirectory: workspace.dir,
  env: {
    PATH: process.env.PATH,
    HOME: workspace.home,
    ...(process.platform === 'win32' && { USERPROFILE: workspace.home, PATHEXT: process.env.PATHEXT }),
    COPILOT_OFFLINE: 'true',
    COPILOT_AUTO_UPDATE: 'false',
    COPILOT_DISABLE_KEYTAR: '1',
  },
})

/**
 * Starts a scripted model and a scratch workspace. Stop the client before calling `close`.
 * @param {object} options
 * @param {Record<string, Script> | ((workspace: Workspace) => Record<string, Script>)} options.scripts
 * @param {Record<string, string>} [options.files] The project's files, by relative path.
 */
async function startOffline({ scripts, files }) {
  const workspace = createWorkspace(files)
  const model = await startModel(typeof scripts === 'function' ? scripts(workspace) : scripts)
  const clientOptions = offlineClientOptions(workspace)
  /** @satisfies {SessionConfig} */
  const sessionOptions = {
    model: MODEL,
    streaming: true,
    onPermissionRequest: approveAll,
    provider: { type: 'openai', baseUrl: model.baseUrl, apiKey: 'unused' },
  }
  return {
    model,
    workspace,
    clientOptions,
    sessionOptions,
    /** The whole environment of a `copilot` command run in `workspace.dir`. */
    cliEnv: {
      ...clientOptions.env,
      COPILOT_PROVIDER_BASE_URL: model.baseUrl,
      COPILOT_MODEL: MODEL,
    },
    async close() {
      await model.close()
      workspace.remove()
    },
  }
}

module.exports = { afterSuccess, createWorkspace, offlineClientOptions, shell, startOffline, tool }
