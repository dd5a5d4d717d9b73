# Wraps the files that scripts/package has built; that script defines the kf_ macros.
%global debug_package %{nil}
%global _build_id_links none
# A bundled librdkafka is ours alone, and Greenplum brings a libpq of its own.
%global __provides_exclude_from .*
%global __requires_exclude ^(%{kf_private})\\.so
%global __brp_check_rpaths %{nil}

Name: %{kf_name}
Version: %{kf_version}
Release: 1%{?dist}
Summary: Kafka topics as tables, for %{kf_server}
License: PostgreSQL

%description
A foreign data wrapper that reads and writes Kafka topics in parallel, with
incremental and exactly-once loads, and a worker for its connectors.

%install
cp -a %{kf_stage}/. %{buildroot}/

%files -f %{kf_files}
%defattr(-,root,root)
