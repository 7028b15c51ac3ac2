//! The list of a report's tables. The columns named here are the keys of JSON and the headers of CSV.

mod account;
mod calls;
mod code;
mod devices;
mod location;
mod ranks;
mod samples;

use crate::table::Table;
use crate::view::View;

pub(crate) struct TableKind {
    pub key: &'static str,
    pub title: &'static str,
    /// Whether it still means something when only some ranks are shown.
    pub by_rank: bool,
    pub build: for<'a> fn(&'a View<'a>) -> Table<'a>,
    /// What people see of it: `heading=column` pairs, parted by commas.
    pub shown: &'static str,
}

impl TableKind {
    /// The headings, each with the key of its column.
    pub fn shown_columns(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.shown.split(',').filter_map(|pair| pair.split_once('='))
    }
}

macro_rules! kinds {
    ($($module:ident::$key:ident, $title:literal, by_rank: $by_rank:literal, $shown:expr;)*) => {
        pub(crate) const TABLES: &[TableKind] = &[$(
            TableKind { key: stringify!($key), title: $title, by_rank: $by_rank, build: $module::$key, shown: $shown },
        )*];
    };
}
kinds! {
    code::findings, "Findings", by_rank: true, "kind=kind,ranks=ranks,could save=cost_s,finding=headline";
    calls::functions, "MPI functions", by_rank: true,
        "function=name,calls=calls,sent=bytes_sent,received=bytes_received,share=share,time=time_s.mean,\
         min=time_s.min,max=time_s.max,on rank=time_s.max_rank,waiting=wait_s.mean";
    calls::sites, "Call sites", by_rank: true,
        "function=function,caller=code,at=at,calls=calls,sent=bytes_sent,received=bytes_received,\
         time=time_s.mean,max=time_s.max,on rank=time_s.max_rank,waiting=wait_s.mean";
    calls::paths, "Call paths", by_rank: false,
        "function=function,caller=code,at=at,via=via,calls=calls,sent=bytes_sent,received=bytes_received,\
         time=time_s.mean,max=time_s.max,on rank=time_s.max_rank,waiting=wait_s.mean,called from=called_from";
    ranks::ranks, "Ranks", by_rank: true,
        "rank=label,host=host,state=state,wall=wall_s,compute=compute_s,in MPI=mpi_s,waiting=wait_s,\
         waiting at most=wait_upper_s,work=compute_parts.work_s,kernel=compute_parts.kernel_s,files=compute_parts.io_s,\
         threads=compute_parts.threads_s,GPU=compute_parts.gpu_s,\
         blocked=compute_parts.blocked_s,no CPU=compute_parts.no_cpu_s,\
         user=counters.user_s,system=counters.system_s,peak memory=counters.max_rss_bytes";
    ranks::nodes, "Nodes", by_rank: false,
        "host=host,ranks=ranks,compute=compute_s.mean,max=compute_s.max,on rank=compute_s.max_rank,\
         in MPI=mpi_s.mean,waiting=wait_s.mean";
    account::over_time, "Over time", by_rank: false,
        "from=from_s,to=to_s,in MPI=mpi_s.mean,max=mpi_s.max,on rank=mpi_s.max_rank,work=work_s.mean,kernel=kernel_s.mean,\
         files=io_s.mean,threads=threads_s.mean,GPU=gpu_s.mean,\
         blocked=blocked_s.mean,no CPU=no_cpu_s.mean,hottest function=hottest,\
         costliest call=costliest";
    account::rank_over_time, "Ranks over time", by_rank: true,
        "rank=label,from=from_s,to=to_s,in MPI=mpi_s,work=work_s,kernel=kernel_s,files=io_s,threads=threads_s,\
         GPU=gpu_s,blocked=blocked_s,no CPU=no_cpu_s";
    account::hot_over_time, "Hot functions and calls over time", by_rank: false,
        "from=from_s,to=to_s,total time=time_s,in=label";
    account::io_files, "Files", by_rank: false,
        "file=path,ranks=ranks,opens=opens,reads=reads,read=bytes_read,writes=writes,written=bytes_written,syncs=syncs,\
         time=time_s.mean,max=time_s.max,on rank=time_s.max_rank,mostly in=call";
    account::io_sizes, "Sizes of reads and writes", by_rank: false,
        "file=path,call=direction,from=least_bytes,to=greatest_bytes,calls=calls,bytes=bytes,total time=time_s";
    account::parallel_regions, "Parallel regions", by_rank: false,
        "function=code,at=at,calls=calls,threads=threads,time=time_s.mean,max=time_s.max,on rank=time_s.max_rank,\
         idle=idle_s.mean,of it imbalance=imbalance_s.mean,time before it=before_s.mean";
    devices::devices, "Devices", by_rank: false,
        "device=name,host=host,ranks=ranks,kernels=kernel_s,copies=copy_s,busy=busy_share";
    devices::kernels, "Kernels", by_rank: false,
        "kernel=name,device=device,calls=calls,each=each_s,time=time_s.mean,max=time_s.max,on rank=time_s.max_rank";
    devices::gpu_copies, "Copies to and from devices", by_rank: false,
        "direction=direction,calls=calls,bytes=bytes,time=time_s.mean,max=time_s.max,on rank=time_s.max_rank";
    devices::gpu_errors, "Failed calls of OpenCL", by_rank: false, "function=function,error=error,calls=calls";
    devices::library_calls, "Wrapped functions", by_rank: false,
        "function=name,library=library,calls=calls,time=time_s.mean,max=time_s.max,on rank=time_s.max_rank";
    account::work_kinds, "Kinds of work", by_rank: false,
        "kind=label,share=share,time=time_s.mean,max=time_s.max,on rank=time_s.max_rank";
    samples::hotspots, "Hot functions outside MPI", by_rank: false,
        "function=code,at=at,self=self_s.mean,min=self_s.min,max=self_s.max,on rank=self_s.max_rank,\
         with callees=total_s.mean,vectorised=vector_share,called from=called_from";
    samples::lines, "Hot lines outside MPI", by_rank: false,
        "at=at,function=code,self=self_s.mean,min=self_s.min,max=self_s.max,on rank=self_s.max_rank,\
         with callees=total_s.mean";
    samples::missing_symbols, "Code without debug information", by_rank: false,
        "object=name,work without lines=share_without_lines,without names=share_without_names,to get them=advice";
    account::page_faults, "Page faults", by_rank: false,
        "caller=code,at=at,via=via,faults=faults,share=share";
    code::stretches, "Compute between calls", by_rank: false,
        "after=after_call,before=before_call,count=count,time=time_s.mean,min=time_s.min,max=time_s.max,\
         on rank=time_s.max_rank";
    code::path_stretches, "Compute between calls, by their paths", by_rank: false,
        "after=after_call,before=before_call,count=count,time=time_s.mean,min=time_s.min,max=time_s.max,\
         on rank=time_s.max_rank";
    code::regions, "Regions", by_rank: false,
        "region=path,calls=calls,time=time_s.mean,max=time_s.max,on rank=time_s.max_rank,in MPI=mpi_s.mean,\
         efficiency=efficiency.parallel,balance=efficiency.load_balance,communication=efficiency.communication";
    calls::communicators, "Communicators", by_rank: false,
        "name=label,size=size,calls=calls,sent=bytes_sent,received=bytes_received,total time=time_s.total,\
         max=time_s.max,on rank=time_s.max_rank";
    calls::windows, "Windows", by_rank: false,
        "name=label,size=size,calls=calls,sent=bytes_sent,received=bytes_received,total time=time_s.total,\
         max=time_s.max,on rank=time_s.max_rank";
    calls::files, "MPI-IO files", by_rank: false,
        "name=label,size=size,calls=calls,written=bytes_sent,read=bytes_received,total time=time_s.total,\
         max=time_s.max,on rank=time_s.max_rank";
    calls::sizes, "Message sizes", by_rank: false,
        "call=call,from=least_bytes,to=greatest_bytes,calls=calls,total time=time_s,shortest=least_s,\
         longest=greatest_s";
    ranks::traffic, "Point-to-point traffic", by_rank: true,
        "world=spawned,from=from,to=to,messages=messages,bytes=bytes";
    ranks::one_sided_traffic, "One-sided traffic", by_rank: true,
        "world=spawned,origin=origin,target=target,calls=calls,sent=bytes_sent,received=bytes_received";
    ranks::threads, "Threads", by_rank: true,
        "rank=label,thread=id,name=name,CPUs=cpu_binding,CPU time=cpu_s,work=work_s,in MPI=mpi_s,idle=idle_s";
    ranks::counters, "Counters", by_rank: false,
        "counter=name,total=total,min=min,mean=mean,max=max,on rank=over_ranks.max_rank,note=note";
    ranks::series, "Memory and CPU over time", by_rank: false,
        "at=at_s,mean memory=mean_rss_bytes,max memory=max_rss_bytes,mean CPUs=mean_cpus,max CPUs=max_cpus";
    samples::stacks, "Call stacks", by_rank: false,
        "frame=id,parent=parent,function=function,self=self_s,in MPI=mpi_s,idle=idle_s,GPU=gpu_s";
    code::warnings, "Warnings", by_rank: true, "warning=text";
}

pub(crate) fn kind(key: &str) -> Option<&'static TableKind> {
    TABLES.iter().find(|kind| kind.key == key)
}
