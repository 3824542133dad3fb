'use strict'

// Runs the real Claude Agent SDK or Anthropic API client with no account and no network. It loads neither of them.

const path = require('node:path')
const { tool } = require('../script.js')
const { createWorkspace } = require('../workspace.js')
const { MODEL, startModel } = require('./model.js')

/** @import { Script } from '../script.js' */
/** @import { Workspace } from '../workspace.js' */

/**
 * Starts a scripted model and a scratch workspace. Let every query end before calling `close`.
 * @param {object} options
 * @param {Record<string, Script> | ((workspace: Workspace) => Record<string, Script>)} options.scripts
 * @param {Record<string, string>} [options.files] The project's files, by relative path.
 */
async function startOffline({ scripts, files }) {
  const workspace = createWorkspace(files)
  const model = await startModel(typeof scripts === 'function' ? scripts(workspace) : scripts)
  return {
    model,
    workspace,
    /** The options of `new Anthropic()`. */
    clientOptions: { baseURL: model.baseUrl, apiKey: 'unused', authToken: null },
    /** The options of `query()`, under which the runtime connects to nothing but the scripted model. */
    queryOptions: {
      model: MODEL,
      cwd: workspace.dir,
      settingSources: [],
      allowedTools: ['Agent', 'Bash', 'Edit', 'Read', 'Write'],
      env: {
        PATH: process.env.PATH,
        HOME: workspace.home,
        CLAUDE_CONFIG_DIR: path.join(workspace.home, '.claude'),
        CLAUDE_CODE_TMPDIR: path.join(workspace.home, 'tmp'),
        ANTHROPIC_BASE_URL: model.baseUrl,
        ANTHROPIC_API_KEY: 'unused',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      },
    },
    async close() {
      await model.close()
      workspace.remove()
    },
  }
}

module.exports = { MODEL, startOffline, tool }
