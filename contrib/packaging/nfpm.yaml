# The .deb and the .rpm, which the script "dist" builds with nfpm.
#
# Distributions ship PRRTE and Open MPI under the same command names, so all is
# installed under /usr/lib/goprte. Only goprterun and prtectl are linked into the
# system's folders; the modulefile puts the rest on PATH.
name: goprte
arch: ${ARCH}
version: ${VERSION}
platform: linux
section: science
priority: optional
maintainer: The goprte authors
homepage: https://github.com/goprte/goprte
description: |-
  Launcher for parallel programs, with PRRTE's commands
  goprte starts programs of any MPI on one host or many, and needs nothing
  installed on the nodes.
contents:
  - {src: root/bin, dst: /usr/lib/goprte/bin, type: tree}
  - {src: root/share, dst: /usr/lib/goprte/share, type: tree}

  - {src: ../lib/goprte/bin/prterun, dst: /usr/bin/goprterun, type: symlink}
  - {src: ../lib/goprte/bin/prtectl, dst: /usr/bin/prtectl, type: symlink}
  - {src: ../../lib/goprte/share/doc/goprte, dst: /usr/share/doc/goprte, type: symlink}
  - {src: root/share/man/man1/goprterun.1.gz, dst: /usr/share/man/man1/}
  - {src: "root/share/man/man1/prtectl*.1.gz", dst: /usr/share/man/man1/}
  - {src: root/share/bash-completion/completions/goprterun, dst: /usr/share/bash-completion/completions/}
  - {src: root/share/bash-completion/completions/prtectl, dst: /usr/share/bash-completion/completions/}

  - {src: root/share/zsh/site-functions/_goprterun, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: root/share/zsh/site-functions/_prtectl, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: modulefile, dst: /usr/share/modules/modulefiles/goprte, packager: deb}

  - {src: root/share/zsh/site-functions/_goprterun, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: root/share/zsh/site-functions/_prtectl, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: modulefile, dst: /usr/share/modulefiles/goprte, packager: rpm}
