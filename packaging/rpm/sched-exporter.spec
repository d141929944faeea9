# This packs the static tarball, so one package serves every distribution, even those too old to build the exporter.
# scripts/build-rpm defines the macros `top` (the tarball's name), `tarball_version` and `commit_release`.

%global unit sched_exporter.service

# The program stays byte for byte the tarball's, and every rpm can unpack gzip.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w9.gzdio

Name:           sched-exporter
Version:        %{tarball_version}
Release:        %{commit_release}
Summary:        Prometheus exporter for scheduling latency
License:        MIT AND LGPL-2.1-or-later AND LGPL-3.0-or-later AND BSD-2-Clause AND BSD-3-Clause AND Zlib
Source0:        %{top}.tar.gz
Source1:        default
ExclusiveArch:  x86_64 aarch64
AutoReqProv:    no
# An older systemd does not know the system call groups of the unit, and would forbid nearly every call.
Conflicts:      systemd < 239

%description
Says who waited for a CPU, how long, and because of whom. BPF programs keep
histograms of run-queue waits, time on and off the CPU, interrupts and
function latency, per host and per service or pod.

It comes with a systemd service, Grafana dashboards and Prometheus rules.

%prep
%setup -q -n %{top}

%install
mkdir -p %{buildroot}/usr/share/doc/%{name} %{buildroot}/usr/share/licenses/%{name}
cp -r bin lib share %{buildroot}/usr
cp -r README.md CHANGELOG.md CONTRIBUTING.md docs %{buildroot}/usr/share/doc/%{name}
cp -r LICENSE NOTICE licenses %{buildroot}/usr/share/licenses/%{name}
sed -i 's|/usr/local/bin/|/usr/bin/|' %{buildroot}/usr/lib/systemd/system/%{unit}
gzip -9n %{buildroot}/usr/share/man/man8/sched_exporter.8
install -D -m 644 %{SOURCE1} %{buildroot}/etc/default/sched_exporter

# These are written out because systemd's macros exist only on the distributions that use rpm.
%post
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" -eq 1 ] || systemctl try-restart %{unit} || :
fi

%preun
if [ "$1" -eq 0 ]; then
    [ ! -d /run/systemd/system ] || systemctl stop %{unit} || :
    systemctl --no-reload --quiet disable %{unit} || :
fi

%postun
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%files
%config(noreplace) /etc/default/sched_exporter
/usr/bin/sched_exporter
/usr/lib/systemd/system/%{unit}
/usr/share/sched_exporter
/usr/share/bash-completion/completions/sched_exporter
/usr/share/fish/vendor_completions.d/sched_exporter.fish
/usr/share/zsh/site-functions/_sched_exporter
%doc /usr/share/man/man8/sched_exporter.8.gz
%doc /usr/share/doc/%{name}
%license /usr/share/licenses/%{name}
