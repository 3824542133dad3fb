'use strict'

// A scratch project and home folder, so that agents and the runtime leave the real ones alone.

const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')

/** @typedef {ReturnType<typeof createWorkspace>} Workspace */

/** @param {Record<string, string>} [files] Contents by path within the project. */
function createWorkspace(files = {}) {
  // The runtime reports resolved paths, and the temporary folder is a link on macOS.
  const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'squad-offline-')))
  const dir = path.join(root, 'project')
  const home = path.join(root, 'home')
  fs.mkdirSync(dir)
  fs.mkdirSync(home)
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(dir, name)
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.writeFileSync(file, content)
  }
  return {
    dir,
    home,
    /**
     * The absolute path of a project file, which the runtime's file tools take.
     * @param {string} name
     */
    path: (name) => path.join(dir, name),
    remove: () => fs.rmSync(root, { recursive: true, force: true, maxRetries: 5 }),
  }
}

module.exports = { createWorkspace }
