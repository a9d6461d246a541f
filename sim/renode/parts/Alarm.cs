// Timers in virtual time.
using System;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    // Rings once each time that it is set. A reset of the machine does not stop it.
    public class Alarm
    {
        public Alarm(IMachine machine, Action ring)
        {
            (this.machine, this.ring) = (machine, () => ring());
            machine.ClockSource.AddClockEntry(new ClockEntry(1, 1000000000, this.ring, machine, "alarm", enabled: false, workMode: WorkMode.OneShot));
        }

        // Brings the clock up to the instruction that is being executed.
        public static double Now(IMachine machine)
        {
            if(machine.SystemBus.TryGetCurrentCPU(out var cpu))
            {
                cpu.SyncTime();
            }
            return Journal.Seconds;
        }

        public void Set(double seconds)
        {
            var period = (ulong)Math.Max(Math.Round(seconds * 1e9), 1);
            machine.ClockSource.ExchangeClockEntryWith(ring, entry => entry.With(period: period, value: 0, enabled: true));
        }

        // For the handler of a register: the CPU has been told to run on to what was the next event.
        public void SetFromCpu(double seconds)
        {
            Now(machine);
            Set(seconds);
            if(machine.SystemBus.TryGetCurrentCPU(out var cpu))
            {
                (cpu as IControllableCPU)?.RequestReturn();
            }
        }

        public void Stop() => machine.ClockSource.ExchangeClockEntryWith(ring, entry => entry.With(enabled: false));

        private readonly IMachine machine;
        private readonly Action ring;
    }

    // A sample clock. It delivers up to a millisecond's samples at once, and none before its time.
    public class Sampler
    {
        // `room` says how many samples may come before the firmware must hear of one. `sample` gets each one's time.
        public Sampler(IMachine machine, Action<double> sample, Func<int> room = null, Action flush = null)
        {
            (this.machine, this.sample, this.room, this.flush) = (machine, sample, room, flush);
            alarm = new Alarm(machine, Deliver);
        }

        // In hertz; 0 while it stands still.
        public double Rate { get; private set; }

        // `elapsed` is the share of the first period that is over already.
        public void Run(double rate, double elapsed = 0)
        {
            rate = double.IsFinite(rate) ? rate : 0;
            if(rate == Rate)
            {
                return;
            }
            Rate = 0;
            alarm.Stop();
            if(rate > 0)
            {
                (began, taken, Rate) = (Alarm.Now(machine) - elapsed / rate, 0, rate);
                alarm.SetFromCpu(Plan());
            }
        }

        private double Plan()
        {
            due = taken + Math.Clamp(room?.Invoke() ?? 1, 1, (int)Math.Max(Rate / 1000, 1));
            return began + due / Rate - Journal.Seconds;
        }

        private void Deliver()
        {
            while(Rate > 0 && taken < due)
            {
                sample(began + ++taken / Rate);
            }
            flush?.Invoke();
            if(Rate > 0)
            {
                alarm.Set(Plan());
            }
        }

        private double began;
        private long taken, due;
        private readonly IMachine machine;
        private readonly Alarm alarm;
        private readonly Action<double> sample;
        private readonly Func<int> room;
        private readonly Action flush;
    }
}
