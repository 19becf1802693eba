import { spawnSync } from 'node:child_process'
import { condaInstallers } from '../../infra/toolchain/conda.js'
import { findOrInstall } from '../../infra/toolchain/ensure.js'
import { debianInstallers } from './debian.ts'

/** The programs that only the tests need. */
const PROGRAMS = {
  seaweedfs: {
    title: 'SeaweedFS',
    commands: ['weed'],
    conda: 'seaweedfs=4.18',
    manual: 'Put weed from https://github.com/seaweedfs/seaweedfs/releases on PATH',
  },
  etcd: {
    title: 'etcd',
    commands: ['etcd'],
    conda: 'etcd',
    manual: 'Install etcd: "apt install etcd-server" or "brew install etcd"',
  },
  chromium: {
    title: 'Chromium',
    commands: ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'],
    debian: { package: 'chromium-headless-shell', path: 'usr/lib/chromium/chromium-headless-shell' },
    manual: 'Put chromium or google-chrome on PATH',
    accepts: (path) => spawnSync(path, ['--version']).status === 0,
  },
  'kubernetes-1.34': kubernetes('1.34'),
  'kubernetes-1.21': kubernetes('1.21'),
  prometheus: {
    title: 'Prometheus',
    commands: ['prometheus'],
    conda: 'prometheus',
    manual: 'Install Prometheus: "apt install prometheus" or "brew install prometheus"',
  },
  kubectl: {
    title: 'kubectl',
    commands: ['kubectl'],
    conda: 'kubernetes-client=1.34',
    manual: 'Install kubectl from https://kubernetes.io/docs/tasks/tools/',
  },
  compose: {
    title: 'Docker Compose',
    commands: ['docker-compose'],
    conda: 'docker-compose',
    manual: 'Put docker-compose from https://github.com/docker/compose/releases on PATH',
    // The first version, which some systems still have under this name, reads another format.
    accepts: (path) =>
      spawnSync(path, ['config', '--help'], { encoding: 'utf8' }).stdout?.includes('--format') ?? false,
  },
  gitea: {
    title: 'Gitea',
    commands: ['gitea'],
    conda: 'gitea=1.25',
    manual: 'Put gitea from https://dl.gitea.com/gitea/ and git on PATH',
  },
  tofu: {
    title: 'OpenTofu',
    commands: ['tofu'],
    conda: 'opentofu=1.11.5',
    manual: 'Put tofu from https://opentofu.org on PATH',
  },
  curl: { title: 'curl', commands: ['curl'], conda: 'curl', manual: 'Install curl' },
}

/** The API server of one minor version, with the controller manager beside it. */
function kubernetes(version) {
  return {
    title: `Kubernetes ${version}`,
    commands: ['kube-apiserver'],
    conda: `kubernetes-server=${version}`,
    manual: `Put kube-apiserver and kube-controller-manager ${version} from https://kubernetes.io/releases/download/ on PATH`,
    accepts: (path) => spawnSync(path, ['--version'], { encoding: 'utf8' }).stdout?.includes(`v${version}.`) ?? false,
  }
}

export function ensureTestProgram(name) {
  const program = PROGRAMS[name]
  return findOrInstall(name, program, [...condaInstallers(program), ...debianInstallers(program)])
}
