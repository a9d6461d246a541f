// The nRF52840's I2C master: TWIM with EasyDMA, which Renode lacks, or the older TWI, as ENABLE chooses.
using System;
using System.Linq;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class NrfTwi : NrfPart
    {
        public NrfTwi(IMachine machine) : base(machine) => alarm = new Alarm(machine, Finish);

        public override void Reset()
        {
            base.Reset();
            alarm.Stop();
            transfer.Stop();
            (direction, isBusy, isSuspended, hasByte) = (None, false, false, false);
            waiting = null;
        }

        public override uint ReadDoubleWord(long offset)
        {
            var value = base.ReadDoubleWord(offset);
            if(offset == ReceivedByte && hasByte)
            {
                hasByte = false;
                Proceed();
            }
            return value;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            base.WriteDoubleWord(offset, offset == Errors ? this[Errors] & ~value : value);
            if(offset == ByteToSend)
            {
                hasByteToSend = true;
                Proceed();
            }
        }

        protected override uint AtReset(long offset) => offset == Frequency ? 0x04000000u : 0;

        protected override void Task(long task)
        {
            if(isBusy && task != Resume)
            {
                waiting = task;
            }
            else if(task == StartRx || task == StartTx)
            {
                Begin(task);
            }
            else if(task == Stop && !HasDma && direction == StartRx && isSuspended)
            {
                waiting = Stop; // after one more byte
            }
            else if(task == Stop)
            {
                transfer.Stop();
                (direction, isSuspended) = (None, false);
                Raise(Stopped);
            }
            else if(task == Suspend)
            {
                isSuspended = true;
                Raise(Suspended);
            }
            else if(task == Resume)
            {
                isSuspended = false;
                Proceed();
            }
        }

        private bool HasDma => this[Enable] == 6;

        private void Begin(long task)
        {
            if(this[Enable] != 5 && !HasDma)
            {
                return;
            }
            // A write that was suspended goes on with no start between.
            var goesOn = HasDma && task == StartTx && direction == StartTx;
            TryGetByAddress((int)Field(Address, 0, 7), out var device);
            (direction, isSuspended, hasByte) = (task, false, false);
            if(!goesOn && !transfer.Start(device))
            {
                (direction, this[RxAmount], this[TxAmount]) = (None, 0, 0);
                this[Errors] |= AddressRefused;
                Raise(Error);
            }
            else if(HasDma)
            {
                Raise(task == StartTx ? TxStarted : RxStarted);
                (buffer, size) = task == StartTx ? (this[TxPointer], Field(TxCount, 0, 16)) : (this[RxPointer], Field(RxCount, 0, 16));
                isBusy = true;
                // The register is the share of 16 MHz, and a byte has nine clocks.
                alarm.SetFromCpu(9 * (size + 1) / (Math.Max(this[Frequency], 1 << 24) * 16e6 / Math.Pow(2, 32)));
            }
            else
            {
                Proceed();
            }
        }

        private void Finish()
        {
            var isWrite = direction == StartTx;
            if(isWrite)
            {
                Array.ForEach(Fetch(buffer, size), value => transfer.Write(value));
            }
            else
            {
                Store(buffer, Enumerable.Range(0, (int)size).Select(_ => transfer.Read()).ToArray());
            }
            this[isWrite ? TxAmount : RxAmount] = size;
            this[isWrite ? TxPointer : RxPointer] += Flag(isWrite ? TxList : RxList, 0) ? size : 0;
            isBusy = false;
            Raise(isWrite ? LastTx : LastRx);
            var first = isWrite ? 7 : 10;
            After(HasShortcut(first) ? (isWrite ? StartRx : StartTx) : HasShortcut(first + 1) ? Suspend : HasShortcut(first + 2) ? Stop : null);
        }

        // Without DMA, one byte.
        private void Proceed()
        {
            if(HasDma || isSuspended || hasByte || direction == None || (direction == StartTx && !hasByteToSend))
            {
                return;
            }
            if(direction == StartTx)
            {
                transfer.Write(this[ByteToSend]);
                hasByteToSend = false;
            }
            else
            {
                (this[ReceivedByte], hasByte) = (transfer.Read(), true);
            }
            Polling.WaitForI2c(1);
            Raise(ByteBoundary);
            Raise(direction == StartTx ? ByteSent : ByteReady);
            After(HasShortcut(1) ? Stop : HasShortcut(0) && waiting == null ? Suspend : null);
        }

        private void After(long? shortcut)
        {
            var tasks = new[] { shortcut, waiting };
            waiting = null;
            foreach(var task in tasks.OfType<long>())
            {
                Task(task);
            }
        }

        private long direction = None;
        private long? waiting;
        private uint buffer, size;
        private bool isBusy, isSuspended, hasByte, hasByteToSend;
        private readonly Alarm alarm;
        private readonly I2cTransfer transfer = new I2cTransfer();

        private const long None = -1, StartRx = 0x000, StartTx = 0x008, Stop = 0x014, Suspend = 0x01C, Resume = 0x020;
        private const long Stopped = 0x104, ByteReady = 0x108, ByteSent = 0x11C, Error = 0x124, ByteBoundary = 0x138, Suspended = 0x148;
        private const long RxStarted = 0x14C, TxStarted = 0x150, LastRx = 0x15C, LastTx = 0x160;
        private const long Errors = 0x4C4, ReceivedByte = 0x518, ByteToSend = 0x51C, Frequency = 0x524, Address = 0x588;
        private const long RxPointer = 0x534, RxCount = 0x538, RxAmount = 0x53C, RxList = 0x540;
        private const long TxPointer = 0x544, TxCount = 0x548, TxAmount = 0x54C, TxList = 0x550;
        private const uint AddressRefused = 2;
    }
}
